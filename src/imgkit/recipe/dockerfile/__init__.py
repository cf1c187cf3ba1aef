"""A user's own Dockerfile. The engine builds it; imgkit reads only which images, files and secrets that takes."""
