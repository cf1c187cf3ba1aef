"""One module a command. Each has `app`, and does its work through `imgkit.api`."""
