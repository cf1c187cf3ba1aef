"""The part of the path to the shim that is there already."""
