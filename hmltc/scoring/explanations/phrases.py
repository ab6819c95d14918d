"""A scorer's contributions as evidence for people: the few words and phrases that speak for a topic."""

from functools import cached_property
from typing import TypedDict

import numpy as np

from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.wording import Span, Wording

MOST_EVIDENCE = 8
_CONSIDERED = 3 * MOST_EVIDENCE
# A phrase absorbs a word only if it has this fraction of the word's weight, so "quasars" is not shown as
# "study quasars".
_ABSORBING_FRACTION = 0.25
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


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
        hashes = wording.keys[parts.first] * _HASH_MULTIPLIER + sums[parts.last + 1] - sums[parts.first]
        distinct, self._phrase_of_run = np.unique(hashes, return_inverse=True)
        self.weights = np.zeros((len(distinct), parts.weights.shape[1]))  # phrases × topics
        np.add.at(self.weights, self._phrase_of_run, parts.weights)

    def evidence(self, topic: int) -> list[Evidence]:
        return [
            {
                "text": self.spelling(phrase),
                "weight": weight,
                "spans": [self._wording.span(*run) for run in self._runs[phrase]],
            }
            for phrase, weight in self.best(topic)
        ]

    def spelling(self, phrase: int) -> str:
        return self._wording.spelling(*self._runs[phrase][0])

    def best(self, topic: int) -> list[tuple[int, float]]:
        """Phrases with their weights. One that stands only within a longer one is counted as part of that."""
        weights = self.weights[:, topic]
        order = np.argsort(-weights, kind="stable")[:_CONSIDERED]
        order = order[weights[order] > 0]
        own_weights = dict(zip(order.tolist(), weights[order].tolist(), strict=True))
        kept = dict(own_weights)
        for longer, weight in own_weights.items():
            has_several_words = len(self._words[longer]) > len(self._runs[longer])
            if longer in kept and has_several_words:
                absorbed = [
                    phrase
                    for phrase in kept
                    if self._words[phrase] < self._words[longer]
                    and weight >= _ABSORBING_FRACTION * own_weights[phrase]
                ]
                kept[longer] += sum(map(kept.pop, absorbed))
        return sorted(kept.items(), key=lambda item: -item[1])[:MOST_EVIDENCE]

    @cached_property
    def _runs(self) -> list[list[tuple[int, int]]]:
        """For each phrase, the first and last word of its occurrences, in reading order."""
        runs: list[list[tuple[int, int]]] = [[] for _ in self.weights]
        columns = (self._phrase_of_run.tolist(), self._parts.first.tolist(), self._parts.last.tolist())
        for phrase, first, last in sorted(set(zip(*columns, strict=True))):
            runs[phrase].append((first, last))
        return runs

    @cached_property
    def _words(self) -> list[set[int]]:
        """For each phrase, the positions of all the words in its occurrences."""
        return [{word for first, last in runs for word in range(first, last + 1)} for runs in self._runs]
