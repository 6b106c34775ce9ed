"""The widgets and the controller that select, display and present lessons."""
