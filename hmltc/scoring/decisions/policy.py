"""How kept scores become topics. All of this can change from night to night without rescoring."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmltc.core.errors import InputError, UsageError, choices_hint
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.entries import longest_row
from hmltc.scoring.decisions.decider import (
    FLOOR,
    KEPT_PLACES,
    LONGEST_RANKING,
    RANKING_LENGTH,
    SPARE_PLACES,
    Decider,
    Decisions,
)
from hmltc.scoring.decisions.hierarchy import subtrees
from hmltc.scoring.decisions.scores import Scores
from hmltc.scoring.decisions.succession import Succession, successors


@dataclass(frozen=True)
class Policy:
    model: Decider  # the model's own taxonomy and thresholds
    taxonomy: Taxonomy  # the one that the rows speak, which may be newer
    threshold: float | None = None  # for every topic, in place of the model's
    max_topics: int | None = None  # direct topics; their ancestors come on top
    blocked: tuple[str, ...] = ()  # with all that is below them
    limit: int = RANKING_LENGTH

    def __post_init__(self) -> None:
        if self.threshold is not None and not FLOOR <= self.threshold <= 1:
            raise UsageError(f"The threshold must be from {FLOOR}, below which no score is kept, to 1.")
        if self.max_topics is not None and self.max_topics < 1:
            raise UsageError("max_topics must be at least 1.")
        if not isinstance(self.limit, int | np.integer) or self.limit < 1:
            raise UsageError(
                f"The limit is the length of the ranking: a whole number from 1, not {self.limit!r}."
            )
        for id_ in self.blocked:
            if id_ not in self.taxonomy and id_ not in self.model.taxonomy:
                hint = choices_hint(str(id_), self.taxonomy.ids, 8)
                raise UsageError(f"There is no topic {id_!r} to block. {hint}")
        if self._has_other_taxonomy and not self.succession.matrix.nnz:
            raise InputError("The taxonomy has none of the model's topics. Is it a version of the same one?")

    @cached_property
    def succession(self) -> Succession:
        return Succession(self.model.taxonomy, self.taxonomy)

    @property
    def places_needed(self) -> int:
        """How many places to keep of fresh scores, to decide on them as on those of an index."""
        if self.blocked or self._has_other_taxonomy:
            return max(KEPT_PLACES, self.limit + SPARE_PLACES)
        return self.limit

    def decide(self, scores: Scores) -> Decisions:
        """Takes scores in the model's columns, and gives decisions in those of `taxonomy`."""
        if self._has_other_taxonomy:
            scores = self.succession.carry_scores(scores)
        if self.blocked:
            scores = scores.select(~self._is_blocked[scores.probabilities.indices])
        if self._has_other_taxonomy and not self.model.own_labels:
            scores = scores.with_ancestors(self.taxonomy)
        # A huge limit, given to mean all, must not cost memory.
        limit = min(self.limit, max(LONGEST_RANKING, longest_row(scores.probabilities)))
        return self._decider.decide(scores, limit, self.max_topics)

    @cached_property
    def _has_other_taxonomy(self) -> bool:
        own = self.model.taxonomy
        return self.taxonomy is not own and self.taxonomy.fingerprint != own.fingerprint

    @cached_property
    def _decider(self) -> Decider:
        thresholds = self.model.thresholds
        if self.threshold is not None:
            thresholds = np.full_like(thresholds, self.threshold)
        if self._has_other_taxonomy:
            thresholds = self.succession.carry_thresholds(thresholds)
        return replace(self.model, taxonomy=self.taxonomy, thresholds=thresholds)

    @cached_property
    def _is_blocked(self) -> np.ndarray:
        roots = [self.taxonomy.column[new] for id_ in self.blocked for new in successors(id_, self.taxonomy)]
        return subtrees(np.array(roots, dtype=np.int64), self.taxonomy)
