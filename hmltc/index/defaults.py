"""The defaults of `classify`. They stand apart so that `--help` can quote them without loading the index."""

KEPT_VERSIONS = 3
MAX_DELETIONS = 0.1
MAX_CHANGES = 0.5
