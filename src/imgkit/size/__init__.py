"""Where the bytes of an image's layers are, which `size` shows and its check judges."""
