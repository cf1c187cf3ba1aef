"""What every other package stands on: errors, limits, progress and plumbing."""
