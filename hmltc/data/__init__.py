"""Papers and taxonomies, and the files that hold them."""
