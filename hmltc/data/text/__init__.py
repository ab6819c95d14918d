"""Plain functions on text."""
