"""The phrases that could be concepts, and the papers that have each. The Spark job adds the tasks' counts up."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.features.concepts.words import CONNECTORS, Words

_MAX_CONNECTORS = 2
_MAX_HELD_KEYS = 8_000_000

COUNTS_SCHEMA = pa.schema(
    [("part", pa.int32()), ("keys", pa.list_(pa.int64())), ("papers", pa.list_(pa.int32()))]
)


def phrase_keys(papers: Papers) -> np.ndarray:
    """Each paper's keywords, and its n-grams with no stop word but a few connectors inside, once each."""
    words = Words.of(papers)
    spans = words.spans()
    # A span may hold a few connectors. Any other stop word costs more than is allowed.
    stop_word_cost = np.where(words.one_of(CONNECTORS), 1, _MAX_CONNECTORS + 1)
    total_cost = np.cumsum(~words.is_content() * stop_word_cost, dtype=np.int32)
    is_allowed = total_cost.take(spans.last) - total_cost.take(spans.first) <= _MAX_CONNECTORS
    spans = spans.take(np.flatnonzero(is_allowed | words.is_keyword(spans)))
    return spans.key[words.is_first_in_paper(spans)]


def count_phrases(batches: Iterable[Papers], parts: int) -> Iterator[pa.Table]:
    """The papers per phrase, in rows that each hold a part of the keys. A key's part is the same in all tasks.

    Most phrases occur once. Packed in lists, they are shuffled at a fraction of the cost of a row each.
    """
    held: list[np.ndarray] = []
    for papers in batches:
        held.append(phrase_keys(papers))
        if sum(map(len, held)) > _MAX_HELD_KEYS:
            yield _packed_counts(held, parts)
            held = []
    if held:
        yield _packed_counts(held, parts)


def _packed_counts(held: list[np.ndarray], parts: int) -> pa.Table:
    keys, counts = np.unique(np.concatenate(held), return_counts=True)
    lowest_keys = [2**64 * part // parts - 2**63 for part in range(parts)]
    starts = np.append(np.searchsorted(keys, lowest_keys), len(keys)).astype(np.int32)
    lists = (pa.ListArray.from_arrays(starts, values) for values in (keys, counts.astype(np.int32)))
    return pa.table([np.arange(parts, dtype=np.int32), *lists], schema=COUNTS_SCHEMA)
