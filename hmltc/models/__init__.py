"""Recipes, the scorers that they give, and the plan of fits."""
