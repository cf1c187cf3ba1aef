"""YAML files to dataclasses, with the place of every value; and the project that holds the files."""
