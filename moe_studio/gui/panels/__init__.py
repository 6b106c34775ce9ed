"""The components of pages. They communicate only through the workspace and the viewer."""
