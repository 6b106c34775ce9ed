"""Model-agnostic explanations of a trained fold, in terms of the data set's own columns."""
