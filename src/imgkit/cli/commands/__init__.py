"""One module a command. Each has `app`, and imports what it needs only when it runs."""
