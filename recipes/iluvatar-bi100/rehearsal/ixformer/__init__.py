"""Stands in for the vendor's package, which has no contrib.vllm.layers."""
