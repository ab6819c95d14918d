"""From a batch of scores to each paper's topics, direct topics and ranking."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from hmltc.core.limits import FLOOR, LONGEST_RANKING, RANKING_LENGTH
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.entries import (
    best_first,
    keep_best,
    longest_row,
    ranks_in_rows,
    row_numbers,
    select,
    take,
    with_values,
)
from hmltc.scoring.decisions.hierarchy import (
    has_marked_descendant,
    most_specific,
    prune_dense,
    rank_entries,
    with_ancestors,
)
from hmltc.scoring.decisions.scores import UNRANKED, Scores

Status = Literal["classified", "no_topic", "no_text"]
STATUSES: tuple[Status, ...] = get_args(Status)
SCORE_DECIMALS = 4

_MOST_ABOVE_FLOOR = 100
SPARE_PLACES = 5  # They move up when a ranked topic is blocked or retired.
KEPT_PLACES = LONGEST_RANKING + SPARE_PLACES


@dataclass(frozen=True)
class Decisions:
    topics: sparse.csr_array  # the scores of the assigned topics, closed under ancestors
    direct: sparse.csr_array  # those given in their own right; greater values, then lower columns, come first
    ranking: np.ndarray  # papers × limit columns, padded with -1
    has_text: np.ndarray

    @property
    def status(self) -> np.ndarray:
        """Positions in STATUSES."""
        return np.where(np.diff(self.topics.indptr) > 0, 0, np.where(self.has_text, 1, 2))

    def overrule(self, is_corrected: np.ndarray, labels: sparse.csr_array, taxonomy: Taxonomy) -> "Decisions":
        """Give the corrected papers a cataloguer's labels, at a score of 1. Other rows of `labels` are empty."""
        direct = labels.astype(np.float32)
        specific = most_specific(labels, taxonomy)
        positions = ranks_in_rows(specific)
        fits = positions < self.ranking.shape[1]
        ranking = np.where(is_corrected[:, None], -1, self.ranking)
        ranking[row_numbers(specific)[fits], positions[fits]] = specific.indices[fits]

        def others(matrix: sparse.csr_array) -> sparse.csr_array:
            return select(matrix, ~is_corrected[row_numbers(matrix)])

        topics = others(self.topics) + with_ancestors(direct, taxonomy)
        direct = others(self.direct) + direct
        return Decisions(topics.sorted_indices(), direct.sorted_indices(), ranking, self.has_text)


@dataclass(frozen=True)
class Decider:
    """A model's thresholds, and the way in which its scores are to be read."""

    taxonomy: Taxonomy
    thresholds: np.ndarray
    own_labels: bool = False  # whether a score is the probability of being one of the paper's own labels

    def decide(self, scores: Scores, limit: int = RANKING_LENGTH, max_topics: int | None = None) -> Decisions:
        """`scores` must have kept at least `limit` places. `max_topics` caps the direct topics."""
        probabilities = scores.probabilities
        has_passed = probabilities.data >= self.thresholds[probabilities.indices]
        assign = self._assign_own_labels if self.own_labels else self._assign_most_specific
        topics, direct = assign(probabilities, has_passed, max_topics)
        ranking = np.append(probabilities.indices, -1).astype(np.int32)[self.rank(scores, limit)]
        return Decisions(topics, direct, ranking, scores.has_text)

    def rank(self, scores: Scores, length: int) -> np.ndarray:
        """The entries of the best places. Only own labels may stand beside an ancestor or a descendant."""
        return rank_entries(
            scores.probabilities,
            scores.rank_scores,
            self.taxonomy,
            length,
            skip_relatives=not self.own_labels,
        )

    def prune(self, scores: Scores, places: int = KEPT_PLACES) -> Scores:
        """Of a sparse scorer's scores, keep what any threshold from FLOOR up can assign, and the best places."""
        return scores.select(self.is_reachable(scores, places))

    def prune_dense(
        self, probabilities: np.ndarray, has_text: np.ndarray, is_place: np.ndarray, places: int = KEPT_PLACES
    ) -> Scores:
        """The one adapter for dense scorers. It keeps what `prune` would, and the ancestors of that.

        `is_place` marks the topics that may stand in a ranking. An inner topic is a good place for the
        probability that its children do not account for.
        """
        matrix, rank_scores = prune_dense(
            probabilities,
            np.where(is_place, np.float32(0), UNRANKED),
            self.thresholds,
            self.taxonomy,
            floor=FLOOR,
            most_above_floor=_MOST_ABOVE_FLOOR,
            places=places,
        )
        return Scores(matrix, rank_scores, has_text)

    def is_reachable(self, scores: Scores, places: int) -> np.ndarray:
        """For each entry, whether some threshold could assign it, or it is among this many best places."""
        probabilities = scores.probabilities
        is_reachable = probabilities.data >= self._lowest_threshold
        entries = np.flatnonzero(is_reachable)
        high = take(probabilities, entries)
        is_reachable[entries] = high.data >= np.minimum(_floors(high), self.thresholds[high.indices])
        ranked = self.rank(scores, min(places, longest_row(probabilities)))
        is_reachable[ranked[ranked >= 0]] = True
        return is_reachable

    @cached_property
    def _lowest_threshold(self) -> np.float32:
        return np.float32(min(FLOOR, self.thresholds.min()))

    def _assign_own_labels(
        self, probabilities: sparse.csr_array, has_passed: np.ndarray, max_topics: int | None
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        direct = select(probabilities, has_passed)
        if max_topics:
            direct = keep_best(direct, max_topics)
        return with_ancestors(direct, self.taxonomy), direct

    def _assign_most_specific(
        self, probabilities: sparse.csr_array, has_passed: np.ndarray, max_topics: int | None
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        is_direct = has_passed & ~has_marked_descendant(probabilities, has_passed, self.taxonomy)
        if max_topics:
            is_direct[np.flatnonzero(is_direct)] = (
                ranks_in_rows(select(probabilities, is_direct)) < max_topics
            )
        is_assigned = is_direct | has_marked_descendant(probabilities, is_direct, self.taxonomy)
        direct = select(probabilities, is_direct)
        # Ordered by the scores that a row shows, so that `direct` follows from `topics` alone. None becomes 0.
        shown = np.maximum(direct.data.astype(np.float64).round(SCORE_DECIMALS), 1e-9).astype(np.float32)
        return select(probabilities, is_assigned), with_values(direct, shown)


def _floors(probabilities: sparse.csr_array) -> np.ndarray:
    """For each entry, FLOOR; or where a paper has too many above that, the last score that there is room for."""
    counts = np.diff(probabilities.indptr)
    floors = np.full(len(counts), FLOOR, np.float32)
    is_crowded = counts > _MOST_ABOVE_FLOOR
    if is_crowded.any():
        last_kept = best_first(probabilities)[probabilities.indptr[:-1][is_crowded] + _MOST_ABOVE_FLOOR - 1]
        floors[is_crowded] = np.maximum(probabilities.data[last_kept], np.float32(FLOOR))
    return np.repeat(floors, counts)
