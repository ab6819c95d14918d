"""Counting the training papers that have each term, once for all of `wide`'s fits."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser
from hmltc.features.hashing import KeyTable
from hmltc.features.stem_vectors import COUNTS_SCHEMA, count_terms
from hmltc.models.base import Preprocessor
from hmltc.models.wide.long_texts import LongTexts
from hmltc.models.wide.splits import Slice

_BATCH_PAPERS = 4096


def count_corpus(
    preprocessor: Preprocessor, train: Selection, analyser: Analyser, long_texts: LongTexts, least: int
) -> pa.Table:
    """The terms that at least so many papers have."""
    if not len(train):
        return COUNTS_SCHEMA.empty_table()
    held_out = pa.array([], pa.string())
    if isinstance(train, Slice):
        # Spark reads whole files, so its tasks are told which papers are held out.
        rest = Slice.of(train, train.stop, len(train.corpus.labelled("train")))
        held_out = rest.head(len(rest)).ids
    rows = partial(_count_batch, analyser, long_texts, held_out)
    return preprocessor.sum_by_key(train, rows, COUNTS_SCHEMA, least)


def _count_batch(analyser: Analyser, long_texts: LongTexts, held_out: pa.Array, papers: Papers) -> pa.Table:
    kept = papers.take(~pc.is_in(papers.ids, held_out).to_numpy(zero_copy_only=False))
    return count_terms(analyser.papers(long_texts.openings(kept)))


def counts_without(counts: pa.Table, fold: Papers, analyser: Analyser, least: int) -> pa.Table:
    """Take a fold's papers out of the counts, or their rare terms would be known as no new paper's are."""
    table = KeyTable.of(counts["key"].to_numpy().view(np.uint64))
    remaining = counts["papers"].to_numpy().copy()
    for batch in fold.batches(_BATCH_PAPERS):
        own = count_terms(analyser.papers(batch))
        rows = table.find(own["key"].to_numpy().view(np.uint64))
        np.subtract.at(remaining, rows[rows >= 0], own["papers"].to_numpy()[rows >= 0])
    counts = counts.set_column(counts.schema.get_field_index("papers"), "papers", pa.array(remaining))
    return counts.filter(remaining >= least)
