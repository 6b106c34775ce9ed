"""The session state, the operations that change it, and the background workers."""
