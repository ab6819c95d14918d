"""Bytes, lines and tables from files as people save them. Shared by papers and taxonomies."""
