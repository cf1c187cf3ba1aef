"""What another package can add to imgkit."""
