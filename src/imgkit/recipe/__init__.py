"""YAML to frozen dataclasses, with a file and a line on every error."""
