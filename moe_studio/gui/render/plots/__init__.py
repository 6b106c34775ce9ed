"""Widgets that display plots."""
