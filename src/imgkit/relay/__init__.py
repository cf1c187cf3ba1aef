"""Two static programs of under a kilobyte, which reach a server inside its container and need nothing of the image."""
