"""What `hmltc serve` does: Annif's REST API, and the page for trying a text."""
