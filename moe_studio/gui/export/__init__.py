"""Copying and saving figures, tables and reports."""
