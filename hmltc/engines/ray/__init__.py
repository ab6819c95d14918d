"""The Ray adapter: the only package that imports ray."""
