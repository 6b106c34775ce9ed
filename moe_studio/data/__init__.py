"""Read, generate and preprocess data sets."""
