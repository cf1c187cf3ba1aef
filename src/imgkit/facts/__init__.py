"""What is known of an image, as typed values. Checks and rules judge these."""
