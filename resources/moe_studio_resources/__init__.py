"""Files that ship with MoE Studio. Read them through `importlib.resources`."""
