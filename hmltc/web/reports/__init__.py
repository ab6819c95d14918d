"""HTML pages that work offline: one for an evaluation, one for an index."""
