"""Gatherers that need a process in the image: they import, call a library, or use the build-time tools."""
