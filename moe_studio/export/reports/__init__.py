"""Documents that combine figures, tables and text."""
