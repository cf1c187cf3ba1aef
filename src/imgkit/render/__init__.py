"""A Recipe to Dockerfile text. Nothing here reads the clock, the host or the engine."""
