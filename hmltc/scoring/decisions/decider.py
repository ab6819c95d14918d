"""From a batch of scores to each paper's topics, direct topics and ranking."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from hmltc.core.limits import FLOOR, LONGEST_RANKING, RANKING_LENGTH
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import longest_row, ranks_in_rows, row_numbers, select, with_values
from hmltc.scoring.decisions.estimates import Estimates
from hmltc.scoring.decisions.hierarchy import (
    has_marked_descendant,
    most_specific,
    prune_dense,
    rank_entries,
    with_ancestors,
)
from hmltc.scoring.decisions.scores import MOST_ABOVE_FLOOR, SCORE_DECIMALS, UNRANKED, Scores, is_above_floor

Status = Literal["classified", "no_topic", "no_text"]
STATUSES: tuple[Status, ...] = get_args(Status)

SPARE_PLACES = 5  # They move up when a ranked topic is blocked or retired.
KEPT_PLACES = LONGEST_RANKING + SPARE_PLACES
_LEAST_STORED = np.float32(1e-9)  # Adding sparse matrices drops zeros.


@dataclass(frozen=True)
class Decisions:
    topics: sparse.csr_array  # the scores of the assigned topics, closed under ancestors
    direct: sparse.csr_array  # those given in their own right; greater values, then lower columns, come first
    ranking: np.ndarray  # papers × limit columns, padded with -1
    has_text: np.ndarray
    direct_scores: np.ndarray  # for each entry of `direct`
    # For each paper, and NaN where the model cannot tell.
    expected_precision: np.ndarray
    expected_recall: np.ndarray
    accepted: np.ndarray | None = None  # None unless a precision was asked for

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
        direct_scores = others(with_values(self.direct, self.direct_scores.clip(min=_LEAST_STORED))) + direct
        certain_precision = np.where(np.diff(direct.indptr) > 0, 1, np.nan)
        return Decisions(
            topics=topics.sorted_indices(),
            direct=(others(self.direct) + direct).sorted_indices(),
            ranking=ranking,
            has_text=self.has_text,
            direct_scores=direct_scores.sorted_indices().data,
            expected_precision=np.where(is_corrected, certain_precision, self.expected_precision),
            expected_recall=np.where(is_corrected, 1, self.expected_recall),
            accepted=None if self.accepted is None else self.accepted | is_corrected,
        )


@dataclass(frozen=True)
class Decider:
    """A model's thresholds, and the way in which its scores are to be read."""

    taxonomy: Taxonomy
    thresholds: np.ndarray
    own_labels: bool = False  # whether a score is the probability of being one of the paper's own labels
    is_calibrated: bool = False
    estimates: Estimates | None = None  # None without dev papers, and for a model of format 1 or 2

    def decide(self, scores: Scores, limit: int = RANKING_LENGTH, max_topics: int | None = None) -> Decisions:
        """`scores` must have kept at least `limit` places. `max_topics` caps the direct topics."""
        scores = self.with_direct_scores(scores)
        probabilities = scores.probabilities
        is_direct = probabilities.data >= self.thresholds[probabilities.indices]
        if not self.own_labels:
            is_direct &= ~has_marked_descendant(probabilities, is_direct, self.taxonomy)
        if max_topics:
            passed = select(with_values(probabilities, self._priorities(scores)), is_direct)
            is_direct[np.flatnonzero(is_direct)] = ranks_in_rows(passed) < max_topics
        return self.assign(scores, is_direct, limit)

    def assign(self, scores: Scores, is_direct: np.ndarray, limit: int) -> Decisions:
        """The decisions in which the marked entries are the direct topics."""
        probabilities = scores.probabilities
        direct = select(probabilities, is_direct)
        priorities = self._priorities(scores)[is_direct]
        if self.own_labels:
            topics = with_ancestors(direct, self.taxonomy)
        else:
            is_above = has_marked_descendant(probabilities, is_direct, self.taxonomy)
            topics = select(probabilities, is_direct | is_above)
            # Ordered by the scores as a row shows them.
            priorities = priorities.astype(np.float64).round(SCORE_DECIMALS).astype(np.float32)
        direct_scores = self.direct_scores(scores)[is_direct]
        return Decisions(
            topics=topics,
            direct=with_values(direct, priorities.clip(min=_LEAST_STORED)),
            ranking=np.append(probabilities.indices, -1).astype(np.int32)[self.rank(scores, limit)],
            has_text=scores.has_text,
            direct_scores=direct_scores,
            expected_precision=self._expected_precision(with_values(direct, direct_scores)),
            expected_recall=self._expected_recall(scores, is_direct),
        )

    def direct_scores(self, scores: Scores) -> np.ndarray:
        """For each entry, the probability that the topic is one of the paper's labels in its own right."""
        if scores.direct_scores is not None:
            return scores.direct_scores
        if self.own_labels:
            return scores.probabilities.data
        if self.estimates and self.estimates.own_labels:
            return self.estimates.own_labels.direct_scores(scores)
        return scores.rank_scores.clip(min=0)  # What the narrower topics leave over.

    def with_direct_scores(self, scores: Scores) -> Scores:
        return replace(scores, direct_scores=self.direct_scores(scores))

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
            most_above_floor=MOST_ABOVE_FLOOR,
            places=places,
        )
        return Scores(matrix, rank_scores, has_text)

    def is_reachable(self, scores: Scores, places: int) -> np.ndarray:
        """For each entry, whether some threshold could assign it, or it is among this many best places."""
        probabilities = scores.probabilities
        is_reachable = is_above_floor(probabilities)
        is_reachable |= probabilities.data >= self.thresholds[probabilities.indices]
        ranked = self.rank(scores, min(places, longest_row(probabilities)))
        is_reachable[ranked[ranked >= 0]] = True
        return is_reachable

    def _priorities(self, scores: Scores) -> np.ndarray:
        """What orders and caps the direct topics. Without estimates, direct scores are too rough for that."""
        return self.direct_scores(scores) if self.estimates else scores.probabilities.data

    def _expected_precision(self, direct_scores: sparse.csr_array) -> np.ndarray:
        counts = np.diff(direct_scores.indptr)
        sums = np.bincount(row_numbers(direct_scores), direct_scores.data, len(counts))
        can_tell = (counts > 0) & self.is_calibrated
        return np.where(can_tell, sums / counts.clip(min=1), np.nan).round(SCORE_DECIMALS)

    def _expected_recall(self, scores: Scores, is_direct: np.ndarray) -> np.ndarray:
        if self.estimates is None:
            return np.full(len(scores), np.nan)
        return np.where(scores.has_text, self.estimates.recall.expected_recall(scores, is_direct), np.nan)
