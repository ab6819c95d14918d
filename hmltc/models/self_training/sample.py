"""The papers that a teacher reads."""

import numpy as np
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.splits import open_examples


def read_sample(corpus: Corpus, limit: int) -> Papers:
    """Up to `limit` examples, then up to `limit` papers with no labels."""
    parts = [open_examples(corpus).head(limit)]
    room = limit
    for batch in corpus.papers(*corpus.open_splits).batches(8192):
        is_unlabelled = pc.list_value_length(batch.labels).to_numpy() == 0
        rows = np.flatnonzero(is_unlabelled & batch.has_text())[:room]
        parts.append(batch.take(rows))
        room -= len(rows)
        if not room:
            break
    sample = Papers.concat(parts)
    if not len(sample):
        raise InputError(f"{corpus.folder} has no training papers to learn from.")
    return sample
