"""Finding papers by id, DOI or words of the title."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.ids import comparable_ids
from hmltc.data.papers import rebatch
from hmltc.data.text.clean import clean_text
from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.spill import SpilledRows
from hmltc.web.reviews.topic_search import search_form

_TEXTS = pa.schema([("id", pa.string()), ("doi", pa.string()), ("title", pa.string())])
_BLOCK_ROWS = 65_536
_MOST_WORDS = 12
_SHORT_WORD = 3


class PaperSearch:
    """Scans a compressed file of the titles, so that there is no index to hold in memory."""

    def __init__(self, papers: IndexedPapers) -> None:
        self._papers = papers
        tables = map(pa.table, papers.records.blocks(_TEXTS.names))
        self._texts = SpilledRows(map(_searched_texts, rebatch(tables, _BLOCK_ROWS)), _TEXTS, _BLOCK_ROWS)

    def find(self, query: str) -> np.ndarray:
        """The rows, best first: by the whole id or DOI, by the title, and then by a part of the id."""
        papers = self._papers
        misfits = np.concatenate([_misfits(texts, query.strip()) for texts in self._texts.blocks()])
        by_row = np.where(papers.is_in_inputs, misfits[papers.record_of_row], np.inf)
        (named,) = papers.numbers([query.strip()])
        if named >= 0 and papers.is_in_inputs[named]:
            by_row[named] = -1
        rows = np.flatnonzero(np.isfinite(by_row))
        return rows[np.argsort(by_row[rows], kind="stable")]


def _searched_texts(records: pa.Table) -> pa.Table:
    (batch,) = records.to_batches()
    titles = search_form(clean_text(batch["title"].fill_null("")))
    return pa.table([pc.utf8_lower(batch["id"]), batch["doi"], titles], schema=_TEXTS)


def _misfits(texts: pa.RecordBatch, query: str) -> np.ndarray:
    """For each record, a number that is lower for a better match, and infinite for none."""
    misfits = np.full(len(texts), np.inf)
    if not query:
        return misfits
    misfits[pc.indices_nonzero(pc.match_substring(texts["id"], query.lower())).to_numpy()] = 3
    typed = search_form(pa.array([query]))[0].as_py()
    if words := sorted(set(typed.split()), key=len, reverse=True)[:_MOST_WORDS]:
        found = pa.record_batch({"title": texts["title"], "position": np.arange(len(texts))})
        for word in words:
            # A few letters would be found inside most titles, so they must start a word.
            is_short = word.isascii() and len(word) <= _SHORT_WORD
            found = found.filter(pc.match_substring(found["title"], f" {word}" if is_short else word))
        has_phrase = pc.match_substring(found["title"], typed).to_numpy(zero_copy_only=False)
        lengths = pc.binary_length(found["title"]).to_numpy()
        misfits[found["position"].to_numpy()] = np.where(has_phrase, 1, 2) - 1 / (lengths + 2)
    doi = comparable_ids(pa.array([query]))[0]
    misfits[pc.indices_nonzero(pc.equal(texts["doi"], doi)).to_numpy()] = 0
    return misfits
