"""Spark and Ray: the only packages that import them."""
