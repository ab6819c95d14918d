"""The `fast` recipe."""

import logging
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hmltc.models.base import Examples, Training
from hmltc.models.term_model.blend import best_voters
from hmltc.models.term_model.last_stage import MIN_DEV_PAPERS, with_last_stage
from hmltc.models.term_model.scorer import FastScorer
from hmltc.models.term_model.term_model_recipe import TermModelRecipe
from hmltc.models.term_model.voters import Voters

log = logging.getLogger(__name__)

_MAX_VOTERS = 50_000  # Among more, the search would be most of the model's time and size.
_MIN_VOTER_GAIN = 0.015  # in average precision, to be worth the slower scoring


class FastRecipe(TermModelRecipe):
    """The term model, fitted to the labels of the training papers."""

    name: ClassVar[str] = "fast"

    neighbours: bool | None = None  # whether the nearest training papers vote; by dev results, if not given

    def learn(self, job: Training, train: Examples, dev: Examples) -> tuple[FastScorer, dict[str, Any]]:
        scorer, details = super().learn(job, train, dev)
        voters = self._voters(scorer, train, dev)
        details["neighbour_share"] = voters.share if voters else 0.0
        return with_last_stage(replace(scorer, voters=voters), dev, job.taxonomy), details

    def _voters(self, scorer: FastScorer, train: Examples, dev: Examples) -> Voters | None:
        can_tell = len(dev) >= MIN_DEV_PAPERS
        is_tried = can_tell and len(train) <= _MAX_VOTERS if self.neighbours is None else self.neighbours
        if not is_tried:
            return None
        voters = Voters.of(train, scorer.vocabulary)
        if not can_tell:
            return voters
        voters, gain = best_voters(scorer, voters, dev)
        if self.neighbours:
            return voters
        if gain < _MIN_VOTER_GAIN:
            return None
        log.info(
            "The nearest training papers will vote, which adds %.1f points of average precision on dev papers. "
            "With --set neighbours=false, the model scores faster.",
            100 * gain,
        )
        return voters

    def _scarcity(self, papers: int) -> float:
        """With many papers, mixup and adversarial steps only do harm."""
        return float(np.interp(papers, [15_000, 80_000], [1, 0]))
