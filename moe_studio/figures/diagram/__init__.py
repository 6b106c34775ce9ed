"""The block diagram of a machine, and the detail view of one member."""
