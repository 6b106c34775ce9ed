"""Figures and tables that several machine kinds share."""
