"""The rules of `inspect`, one module each: pure functions from facts to findings. `builtin` lists them."""
