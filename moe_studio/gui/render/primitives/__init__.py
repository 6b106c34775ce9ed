"""Pens and layer painters that plots, tables and diagrams share."""
