"""Will an image run on a host? Pure functions of what was read from the image, and of the platforms' tables."""
