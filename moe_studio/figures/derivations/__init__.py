"""Step-by-step calculations of each machine, in the form that a student would write by hand."""
