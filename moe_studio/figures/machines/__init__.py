"""The tabs and figures that are specific to each machine type."""
