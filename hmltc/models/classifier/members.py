"""A trained model as a part of another: its calibrated scores, in the other's columns."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy
from hmltc.features.csr import from_entries, select
from hmltc.models.classifier.calibrated import CalibratedScorer
from hmltc.models.classifier.learned import Learned
from hmltc.models.classifier.model_folder import check_model
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.explain import ScoredBatch
from hmltc.scoring.explanations.reasons import Reason

log = logging.getLogger(__name__)

_MOST_DEV_OVERLAP = 0.01


@dataclass(frozen=True)
class Member:
    model: CalibratedScorer
    taxonomy: Taxonomy  # Topics are matched by id, so it may differ from the model's own.

    @cached_property
    def trained(self) -> np.ndarray:
        return self.model.facts.trained[self._model_columns] & (self._model_columns >= 0)

    @property
    def is_sparse(self) -> bool:
        return self.model.facts.own_labels

    @property
    def ranks_inner_topics(self) -> bool:
        return bool(self.model.facts.is_place.all() and not self.model.taxonomy.is_leaf.all())

    def score(self, papers: Papers) -> np.ndarray:
        """Dense probabilities of lying under each topic, from a model of either kind."""
        return self.model.probabilities(papers)[:, self._model_columns] * self.trained

    def candidates(self, papers: Papers) -> sparse.csr_array:
        """A sparse model's probabilities of being a paper's own label."""
        scores = sparse.csr_array(self.model.calibrated_scores(papers))
        known = select(scores, self._outer_columns[scores.indices] >= 0)
        columns = self._outer_columns[known.indices]
        return from_entries(known.data, columns, known.indptr, len(self.taxonomy)).sorted_indices()

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """As fractions of all that speaks for a topic, since each kind of model has its own unit."""
        found = ScoredBatch.of(self.model, papers).contributions(self._in_model_columns(topics))
        for parts, asked in zip(found, topics, strict=True):
            total = np.maximum(parts.weights.clip(min=0).sum(axis=0), 1e-30)
            yield Contributions(parts.first, parts.last, parts.weights / total * self.trained[asked])

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        found = ScoredBatch.of(self.model, papers).reasons(self._in_model_columns(topics))
        for reasons, asked in zip(found, topics, strict=True):
            pairs = zip(reasons, self.trained[asked], strict=True)
            yield [reason if is_trained else Reason(names=[], neighbours=[]) for reason, is_trained in pairs]

    def _in_model_columns(self, topics: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Column 0 stands in for a topic that the model lacks. Callers drop what is found for it."""
        return [self._model_columns[asked].clip(min=0) for asked in topics]

    @cached_property
    def _model_columns(self) -> np.ndarray:
        return self.model.taxonomy.columns(self.taxonomy.id_array)

    @cached_property
    def _outer_columns(self) -> np.ndarray:
        return self.taxonomy.columns(self.model.taxonomy.id_array)


def identify(model: str, taxonomy: Taxonomy) -> str:
    """The fingerprint of a model, which must know some of these topics."""
    folder = Location.of(model)
    fingerprint = check_model(folder)["fingerprint"]
    if (taxonomy.columns(open_taxonomy(folder).id_array) < 0).all():
        raise InputError(f"{folder} knows none of the corpus's topics. It was trained on another taxonomy.")
    return fingerprint


def unseen_dev(corpus: Corpus, models: Sequence[Location]) -> Selection:
    """The dev split, unless one of the models was fitted on it, and would look better there than it is."""
    dev = corpus.labelled("dev")
    fitted_on = Learned.load(*models, with_dev=False)
    seen = sum(int(fitted_on.includes(papers).sum()) for papers in dev.batches(8192))
    if seen > _MOST_DEV_OVERLAP * len(dev):
        log.warning("The dev split is not used: %d of its %d papers were used in training.", seen, len(dev))
        return corpus.labelled()
    return dev
