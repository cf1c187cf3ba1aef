"""What pins a recipe's bases and git refs, and how today's are looked up."""
