"""Infer the role of each column from evidence, and report ambiguous decisions."""
