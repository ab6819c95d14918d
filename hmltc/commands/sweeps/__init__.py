"""Sweeps: the file that describes one, its trials, and running them."""
