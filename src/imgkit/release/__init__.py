"""Locks, plans, nightly rebuilds and releases, and the registry under them."""
