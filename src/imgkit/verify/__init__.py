"""Judges, on the host, the facts that the probe gathers inside an image."""
