"""The base classes and the driver that every kind of machine shares."""
