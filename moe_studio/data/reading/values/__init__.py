"""Interpret the values of a whole column: missing-value codes, check marks and durations."""
