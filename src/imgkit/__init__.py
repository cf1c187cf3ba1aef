"""Build, prove and release accelerator container images."""

__version__ = "0.3.0"
