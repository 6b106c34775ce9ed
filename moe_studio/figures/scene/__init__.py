"""A run combined with the user's view of it."""
