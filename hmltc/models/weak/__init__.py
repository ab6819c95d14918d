"""The `weak` recipe: a teacher built from names, examples and unlabelled papers, and its `fast` student."""
