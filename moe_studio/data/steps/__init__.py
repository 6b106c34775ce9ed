"""Preparation steps: the ordered, user-defined edits between parsing and role assignment."""
