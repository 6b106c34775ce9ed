"""The training loop, with its objectives and optimisers."""
