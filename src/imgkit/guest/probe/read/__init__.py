"""Gatherers that only read. Each takes a View first, and so works wherever the image's files are."""
