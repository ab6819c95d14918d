"""Reasons for any scorer: how far a topic's logit falls when a word is left out (Zeiler and Fergus 2014)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy.special import logit

from hmltc.data.papers import SCHEMA, Papers
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.csr import Matrix, values_at
from hmltc.scoring.explanations.contributions import Contributions, split_among_occurrences
from hmltc.scoring.explanations.wording import Wording

GROUPS = 24  # passes over a paper with a group of words left out
SINGLES = 40  # and then with one word left out
_MOST_WORDS = 240  # Larger groups would leave room to look into only two or three of them.
_LARGEST_BATCH = 256


@dataclass(frozen=True)
class Occlusion:
    tokeniser: ClassVar[int] = TOKENISER

    score: Callable[[Papers], Matrix]
    batch_size: int

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        wordings = list(Wording.each(papers))
        groups = [_groups(wording) for wording in wordings]
        group_falls = self._falls(wordings, groups, topics)
        suspects = [np.sort(keys) for keys in map(_suspects, groups, group_falls, wordings)]
        word_falls = self._falls(wordings, [list(keys[:, None]) for keys in suspects], topics)
        for wording, keys, falls in zip(wordings, suspects, word_falls, strict=True):
            words, weights = split_among_occurrences(wording.keys, keys, falls)
            yield Contributions(words, words, weights)

    def _falls(
        self, wordings: list[Wording], removals: list[list[np.ndarray]], topics: Sequence[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """For each paper, removals × topics. A removal is the keys of the words to leave out."""
        nothing = np.zeros(0, np.uint64)
        variants = (
            (wording.without(np.isin(wording.keys, keys)), columns)
            for wording, own_removals, columns in zip(wordings, removals, topics, strict=True)
            if own_removals
            for keys in (nothing, *own_removals)
        )
        rows = self._scores(variants)
        for own_removals, columns in zip(removals, topics, strict=True):
            if not own_removals:
                yield np.zeros((0, len(columns)))
                continue
            scores = np.array(list(islice(rows, len(own_removals) + 1)), np.float64)
            logits = logit(scores.clip(1e-12, 1 - 1e-7))
            yield logits[0] - logits[1:]

    def _scores(self, variants: Iterator[tuple[dict[str, Any], np.ndarray]]) -> Iterator[np.ndarray]:
        """Each paper's scores for its columns."""
        while batch := list(islice(variants, min(self.batch_size, _LARGEST_BATCH))):
            scores = self.score(Papers.of(pa.Table.from_pylist([paper for paper, _ in batch], SCHEMA)))
            for row, (_, columns) in enumerate(batch):
                yield values_at(scores, np.full(len(columns), row), columns)


def _distinct_words(wording: Wording) -> np.ndarray:
    keys = wording.keys[wording.is_content]
    _, firsts = np.unique(keys, return_index=True)
    return keys[np.sort(firsts)][:_MOST_WORDS]


def _groups(wording: Wording) -> list[np.ndarray]:
    """Empty for a paper whose words can all be tried singly."""
    keys = _distinct_words(wording)
    return np.array_split(keys, GROUPS) if len(keys) > SINGLES else []


def _suspects(groups: list[np.ndarray], falls: np.ndarray, wording: Wording) -> np.ndarray:
    """The words of the groups that matter most to some topic."""
    if not groups:
        return _distinct_words(wording)
    relative_falls = falls / np.maximum(np.abs(falls).max(axis=0), 1e-12)
    order = np.argsort(-relative_falls.max(axis=1, initial=-1), kind="stable")
    return np.concatenate([groups[n] for n in order])[:SINGLES]
