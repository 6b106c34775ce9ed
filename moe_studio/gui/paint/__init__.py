"""The Paint page, on which the user draws a dataset."""
