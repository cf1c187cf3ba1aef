"""A module of the stand-in that the shim must not hide."""
