"""The papers that a teacher reads, and what learning from them costs."""

import numpy as np
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.splits import open_examples

_SECONDS_PER_WORD = 5e-6  # to embed the sample, and find each paper's neighbours
_SECONDS_PER_CELL = 25e-9  # of papers × topics, in each pass of the teacher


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


def sample_size(size: CorpusSize, limit: int) -> int:
    """How many papers `read_sample` gives."""
    return min(size.labelled, limit) + min(size.papers - size.labelled, limit)


def teacher_cost(size: CorpusSize, limit: int, rounds: int, dimensions: int) -> Cost:
    papers = sample_size(size, limit)
    words = papers * size.words_per_paper
    passes = 2 * rounds + 3  # two for the priors, and one for the output
    seconds = words * _SECONDS_PER_WORD + passes * papers * size.topics * _SECONDS_PER_CELL
    # Some six float32 matrices of topics × dimensions are alive at once.
    return Cost(seconds, BASE_MEMORY + 50 * words + 24 * size.topics * dimensions)
