"""From a Recipe to a tag: prepare, build, verify, and only then tag."""
