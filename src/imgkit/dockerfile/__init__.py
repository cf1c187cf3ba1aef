"""A Recipe to Dockerfile text. The text depends on no clock, host or engine."""
