"""Determine which rows are independent, and sample them."""
