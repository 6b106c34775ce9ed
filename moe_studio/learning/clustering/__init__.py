"""Fuzzy c-means and its initial centres."""
