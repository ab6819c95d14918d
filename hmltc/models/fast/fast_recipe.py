"""The `fast` recipe."""

import logging
from dataclasses import replace
from typing import Any, ClassVar

from hmltc.core import progress
from hmltc.features.metadata import KEYED_FIELDS
from hmltc.models.base import Examples, Training
from hmltc.models.term_model.blend import tune_knn
from hmltc.models.term_model.last_stage import MIN_DEV_PAPERS, with_last_stage
from hmltc.models.term_model.metadata_training import count_metadata, tune_metadata
from hmltc.models.term_model.neighbours import KnnClassifier
from hmltc.models.term_model.scorer import FastScorer
from hmltc.models.term_model.term_model_recipe import TermModelRecipe

log = logging.getLogger(__name__)

_MAX_KNN_PAPERS = 50_000  # Among more, the search would be most of the model's time and size.
_MIN_KNN_GAIN = 0.015  # in average precision, to be worth the slower scoring


class FastRecipe(TermModelRecipe):
    """The term model, fitted to the labels of the training papers."""

    name: ClassVar[str] = "fast"
    is_taught: ClassVar[bool] = False

    neighbours: bool | None = None  # whether the nearest training papers vote; by dev results, if not given
    metadata: bool = (
        True  # whether to use the authors, venue, publisher, year and classes that the corpus has
    )

    def learn(self, job: Training, train: Examples, dev: Examples) -> tuple[FastScorer, dict[str, Any]]:
        scorer, details = super().learn(job, train, dev)
        fields = [name for name in KEYED_FIELDS if name in job.corpus.fields]
        if not (self.metadata and fields):
            return scorer, details
        stage = count_metadata(job, train, fields)
        with progress.task("Learning from metadata"):
            stage, gains = tune_metadata(stage, scorer.text_logits, dev, self.seed)
        return replace(scorer, metadata=stage), details | {"field_gains": gains}

    def learn_short_texts(
        self, job: Training, train: Examples, dev: Examples
    ) -> tuple[FastScorer, dict[str, Any]]:
        scorer, details = super().learn_short_texts(job, train, dev)
        knn = self._fit_knn(scorer, train, dev)
        details["neighbour_share"] = knn.share if knn else 0.0
        return with_last_stage(replace(scorer, knn=knn), dev, job.taxonomy), details

    def _fit_knn(self, scorer: FastScorer, train: Examples, dev: Examples) -> KnnClassifier | None:
        has_enough_dev = len(dev) >= MIN_DEV_PAPERS
        use_knn = self.neighbours
        if use_knn is None:
            use_knn = has_enough_dev and len(train) <= _MAX_KNN_PAPERS
        if not use_knn:
            return None
        knn = KnnClassifier.of(train, scorer.vocabulary)
        if not has_enough_dev:
            return knn
        knn, gain = tune_knn(scorer, knn, dev)
        if self.neighbours:
            return knn
        if gain < _MIN_KNN_GAIN:
            return None
        log.info(
            "The nearest training papers will vote, which adds %.1f points of average precision on dev papers. "
            "With --set neighbours=false, the model scores faster.",
            100 * gain,
        )
        return knn
