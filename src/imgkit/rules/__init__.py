"""The rules of `inspect`: pure functions from facts to findings."""
