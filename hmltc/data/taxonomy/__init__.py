"""Taxonomies: the topics, their links, and the files that hold them."""

from hmltc.data.taxonomy.tree import Taxonomy, Topic

__all__ = ["Taxonomy", "Topic"]
