"""The application, its main window, its menus and its help system."""
