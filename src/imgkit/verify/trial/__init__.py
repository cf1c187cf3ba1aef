"""Starts an image's own command and watches it, for the trial and for the `service` check."""
