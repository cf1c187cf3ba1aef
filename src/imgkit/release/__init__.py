"""Locks, plans, nightly rebuilds and releases."""
