"""Qt widgets that render figure descriptions on the screen."""
