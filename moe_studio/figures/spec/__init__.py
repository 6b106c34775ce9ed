"""Renderer-independent figure descriptions, the palette, and number formatting."""
