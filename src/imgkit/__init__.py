"""Build, prove and release accelerator container images."""

__version__ = "0.2.0"
