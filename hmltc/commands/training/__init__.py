"""What `train` and `sweep` share: choosing a recipe, checking its cost, and fitting it into a model's folder."""
