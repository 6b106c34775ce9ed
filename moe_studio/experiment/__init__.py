"""A single run: its settings, splits, training, metrics and predictions."""
