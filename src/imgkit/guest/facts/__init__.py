"""One module a kind of request. Each has `gather`, which returns plain data and passes no verdict."""
