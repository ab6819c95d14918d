"""Themes: what a collection is about that its model or taxonomy lacks."""
