"""The container engine. Only this package imports `docker`, and commands that need no engine never load it."""
