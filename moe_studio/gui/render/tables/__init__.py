"""Widgets that display tables."""
