"""A scorer's contributions as evidence for people: the few words and phrases that speak for a topic."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import TypedDict

import numpy as np

from hmltc.data.text.keys import MULTIPLIER
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.wording import Span, Wording

MOST_EVIDENCE = 8
_CONSIDERED = 3 * MOST_EVIDENCE
# A phrase absorbs a word only if it has this fraction of the word's weight, so "quasars" is not shown as
# "study quasars".
_ABSORBING_FRACTION = 0.25
_LONGEST_JOINED = 8  # characters of a script without spaces

Runs = list[tuple[int, int]]
"""The first and last word of each occurrence of a phrase, in reading order."""


class Evidence(TypedDict):
    text: str  # as the paper first spells it
    weight: float  # over all its occurrences
    spans: list[Span]


class Phrases:
    """One paper's contributions, summed over the runs of words that read alike."""

    def __init__(self, wording: Wording, parts: Contributions) -> None:
        self._wording = wording
        self._parts = parts
        # A run's hash is the sum of its words' keys. The first word counts apart, so that order matters.
        sums = np.append(np.uint64(0), np.cumsum(wording.keys))
        hashes = wording.keys[parts.first] * MULTIPLIER + sums[parts.last + 1] - sums[parts.first]
        distinct, self._phrase_of_run = np.unique(hashes, return_inverse=True)
        self.weights = np.zeros((len(distinct), parts.weights.shape[1]))  # phrases × topics
        np.add.at(self.weights, self._phrase_of_run, parts.weights)

    def evidence(self, topic: int) -> list[Evidence]:
        return [
            {
                "text": self.spelling(runs),
                "weight": weight,
                "spans": [self._wording.span(*run) for run in runs],
            }
            for runs, weight in self.best(topic)
        ]

    def spelling(self, runs: Runs) -> str:
        return self._wording.spelling(*runs[0])

    def best(self, topic: int) -> list[tuple[Runs, float]]:
        """Phrases with their weights. One that stands only within a longer one is counted as part of that."""
        weights = self.weights[:, topic]
        order = np.argsort(-weights, kind="stable")[:_CONSIDERED]
        order = order[weights[order] > 0]
        own_weights = dict(zip(order.tolist(), weights[order].tolist(), strict=True))
        kept = dict(own_weights)
        for longer, weight in own_weights.items():
            has_several_words = len(self._words[longer]) > len(self.runs[longer])
            if longer in kept and has_several_words:
                absorbed = [
                    phrase
                    for phrase in kept
                    if self._words[phrase] < self._words[longer]
                    and weight >= _ABSORBING_FRACTION * own_weights[phrase]
                ]
                kept[longer] += sum(map(kept.pop, absorbed))
        found = sorted(((self.runs[phrase], weight) for phrase, weight in kept.items()), key=_heaviest_first)
        if self._wording.is_unspaced.any():
            found = sorted(self._join_overlaps(found), key=_heaviest_first)
        return found[:MOST_EVIDENCE]

    def _join_overlaps(self, found: list[tuple[Runs, float]]) -> Iterator[tuple[Runs, float]]:
        """Where words have no spaces, a model weighs pairs of characters. Overlapping pairs are a longer word."""
        waiting = list(found)
        while waiting:
            runs, weight = waiting.pop(0)
            least = _ABSORBING_FRACTION * weight
            position = 0
            while position < len(waiting) and waiting[position][1] >= least:
                if joined := self._overlaps(runs, waiting[position][0]):
                    runs = joined
                    weight += waiting.pop(position)[1]
                    position = 0  # The longer run may reach one that was passed over.
                else:
                    position += 1
            yield runs, weight

    def _overlaps(self, runs: Runs, others: Runs) -> Runs:
        """The unions of the runs that share a character, as far as they are spelt like the first such union."""
        unions = []
        for (first, last), (other_first, other_last) in product(runs, others):
            shared = max(first, other_first)
            union = (min(first, other_first), max(last, other_last))
            is_short = union[1] - union[0] < _LONGEST_JOINED
            if shared <= min(last, other_last) and self._wording.is_unspaced[shared] and is_short:
                unions.append(union)
        return [run for run in sorted(set(unions)) if self.spelling([run]) == self.spelling(unions)]

    @cached_property
    def runs(self) -> list[Runs]:
        runs: list[Runs] = [[] for _ in self.weights]
        columns = (self._phrase_of_run.tolist(), self._parts.first.tolist(), self._parts.last.tolist())
        for phrase, first, last in sorted(set(zip(*columns, strict=True))):
            runs[phrase].append((first, last))
        return runs

    @cached_property
    def _words(self) -> list[set[int]]:
        """For each phrase, the positions of all the words in its occurrences."""
        return [{word for first, last in runs for word in range(first, last + 1)} for runs in self.runs]


def _heaviest_first(found: tuple[Runs, float]) -> float:
    return -found[1]
