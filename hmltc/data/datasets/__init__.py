"""Public data sets, made from their makers' own files."""
