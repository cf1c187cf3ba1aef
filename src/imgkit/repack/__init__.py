"""Writes an image's files again, as reproducible layers that follow its packages."""
