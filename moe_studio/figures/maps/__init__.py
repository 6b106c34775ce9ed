"""Maps of the input space."""
