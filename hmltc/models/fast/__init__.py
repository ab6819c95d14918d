"""The `fast` recipe: a linear model and a shallow network over words and pairs of words."""
