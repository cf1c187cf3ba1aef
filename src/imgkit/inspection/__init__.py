"""Looks inside any image, with no recipe: inspect, diff and blame."""
