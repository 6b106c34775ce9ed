"""The graphical interface. No module outside this package imports Qt."""
