"""The matplotlib renderer for exported figures."""
