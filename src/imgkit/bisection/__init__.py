"""Finds which of the differences between two images makes a check fail."""
