"""Help for whoever writes a recipe: init, patch new, lint and schema."""
