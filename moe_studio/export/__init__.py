"""Export of figures, tables, reports and scripts, without Qt."""
