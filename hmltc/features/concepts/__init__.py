"""Phrases mined from the papers: finding, judging, embedding and matching them."""
