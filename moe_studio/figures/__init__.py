"""Qt-free descriptions of figures and tables, shared by the window, the terminal and exports."""
