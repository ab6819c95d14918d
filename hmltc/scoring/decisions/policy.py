"""How kept scores become topics. All of this can change from night to night without rescoring."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from hmltc.core.errors import InputError, UsageError, choices_hint
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import longest_row, row_numbers
from hmltc.scoring.decisions.decider import (
    FLOOR,
    KEPT_PLACES,
    LONGEST_RANKING,
    RANKING_LENGTH,
    SPARE_PLACES,
    Decider,
    Decisions,
)
from hmltc.scoring.decisions.estimates import DevSample
from hmltc.scoring.decisions.hierarchy import subtrees
from hmltc.scoring.decisions.promise import Promise, Selector, find_promise, no_promise, with_titles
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
    precision: float | None = None  # the least share of the accepted papers' direct topics that is right
    recall: float = 0.0  # the least `expected_recall` of an accepted paper

    def __post_init__(self) -> None:
        if self.threshold is not None and not FLOOR <= self.threshold <= 1:
            raise UsageError(f"The threshold must be from {FLOOR}, below which no score is kept, to 1.")
        if self.max_topics is not None and self.max_topics < 1:
            raise UsageError("max_topics must be at least 1.")
        if not isinstance(self.limit, int | np.integer) or self.limit < 1:
            raise UsageError(
                f"The limit is the length of the ranking: a whole number from 1, not {self.limit!r}."
            )
        if self.precision is not None and not 0 < self.precision <= 1:
            raise UsageError(
                f"The precision is a share above 0 and up to 1, such as 0.9, not {self.precision}."
            )
        if not 0 <= self.recall <= 1:
            raise UsageError(f"The recall is a share from 0 to 1, such as 0.5, not {self.recall}.")
        if self.recall and self.precision is None:
            raise UsageError(
                "A recall only holds back papers that a precision accepts. Give a precision too."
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

    @cached_property
    def promise(self) -> Promise | None:
        """None without a precision. It is found on the dev papers, with the other settings in force."""
        if self.precision is None:
            return None
        estimates = self.model.estimates
        if estimates is None and self.model.is_calibrated:
            reason = "it was trained before release 0.3.0, and kept no results of its dev papers"
            return no_promise(self.precision, self.recall, reason, "Train it again.")
        if estimates is None:
            advice = "Train it with a dev split of a few hundred labelled papers."
            return no_promise(self.precision, self.recall, "it had no dev papers to be measured on", advice)
        samples = [self._adapt_sample(sample) for sample in estimates.samples]
        promise = find_promise(samples, estimates.recall, self._selector, self.recall)
        if estimates.titles is None:
            return promise
        titles = [self._adapt_sample(estimates.titles)]
        return with_titles(promise, find_promise(titles, estimates.recall, self._selector, self.recall))

    def decide(self, scores: Scores, familiar: pa.BooleanArray | None = None) -> Decisions:
        """Takes scores in the model's columns, and gives decisions in those of `taxonomy`.

        A paper whose `familiar` is false is never accepted.
        """
        is_title = np.zeros(len(scores), bool) if scores.is_bare_title is None else scores.is_bare_title
        scores = self._adapt(self.model.with_direct_scores(scores))
        # A huge limit, given to mean all, must not cost memory.
        limit = min(self.limit, max(LONGEST_RANKING, longest_row(scores.probabilities)))
        if self.promise is None:
            return self._decider.decide(scores, limit, self.max_topics)
        if self.promise["threshold"] is None:
            decisions = self._decider.decide(scores, limit, self.max_topics)
            return replace(decisions, accepted=np.zeros(len(scores), dtype=bool))

        threshold = self.promise["threshold"]
        title_threshold = self.promise["title_threshold"]
        thresholds = np.where(is_title, title_threshold or threshold, threshold)
        is_direct = self._selector.merits(scores) >= thresholds[row_numbers(scores.probabilities)]
        decisions = self._decider.assign(scores, is_direct, limit)
        accepted = (np.diff(decisions.direct.indptr) > 0) & (decisions.expected_recall >= self.recall)
        if title_threshold is None:
            accepted &= ~is_title
        if familiar is not None:
            accepted &= familiar.fill_null(True).to_numpy(zero_copy_only=False)
        return replace(decisions, accepted=accepted)

    def _adapt(self, scores: Scores) -> Scores:
        """Into the columns of `taxonomy`, and without the blocked topics."""
        if self._has_other_taxonomy:
            scores = self.succession.carry_scores(scores)
        if self.blocked:
            scores = scores.select(~self._is_blocked[scores.probabilities.indices])
        if self._has_other_taxonomy and not self.model.own_labels:
            scores = scores.with_ancestors(self.taxonomy)
        return scores

    def _adapt_sample(self, sample: DevSample) -> DevSample:
        labels = self.succession.carry_labels(sample.labels) if self._has_other_taxonomy else sample.labels
        return DevSample(self._adapt(sample.scores), labels)

    @property
    def _selector(self) -> Selector:
        assert self.precision is not None
        return Selector(self.precision, self.threshold, self.max_topics)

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
