"""Saving, opening, autosaving and recovering projects."""
