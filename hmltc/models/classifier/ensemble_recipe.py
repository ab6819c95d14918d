"""The recipe `ensemble`: trained models, with weights learned on the dev split."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from hmltc.core import progress
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import row_numbers, values_at
from hmltc.features.topk import dense_top_k
from hmltc.models.base import Fitted, Recipe, Training, batch_size
from hmltc.models.blending import fit_weights
from hmltc.models.classifier.ensemble import EnsembleScorer, SparseEnsembleScorer, make_ensemble
from hmltc.models.classifier.members import Member, identify, unseen_dev
from hmltc.models.classifier.model import Classifier
from hmltc.models.classifier.tuning import MIN_DEV_PAPERS
from hmltc.scoring.decisions import with_ancestors

_WEIGHING_CELLS = 3_000_000
_WEIGHING_PAPERS = 2_000  # at least, where dev has them. With many topics, only each paper's best then count.


class EnsembleRecipe(Recipe):
    """Combines trained models, with weights learned on the dev split."""

    name: ClassVar[str] = "ensemble"
    needs_torch: ClassVar[bool] = False

    models: list[str] = Field(min_length=2)

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        return {f"model_{n}": identify(model, corpus.taxonomy) for n, model in enumerate(self.models)}

    def fit(self, job: Training) -> Fitted:
        folders = [Location.of(model) for model in self.models]
        members = [Member(Classifier.load(folder), job.taxonomy) for folder in folders]
        dev = unseen_dev(job.corpus, folders)
        weights = [1 / len(members)] * len(members)
        if len(dev) >= MIN_DEV_PAPERS:
            with progress.task("Weighing the models"):
                weights = _weigh(make_ensemble(members, weights), dev, job.taxonomy)
        return Fitted(
            make_ensemble(members, weights),
            job.corpus.labelled("train"),
            dev,
            trained=np.any([member.trained for member in members], axis=0),
            ranks_inner_topics=all(member.ranks_inner_topics for member in members),
            built_on=folders,
            details={f"weight_{n}": weight for n, weight in enumerate(weights)},
        )


def _weigh(
    ensemble: EnsembleScorer | SparseEnsembleScorer, dev: Selection, taxonomy: Taxonomy
) -> list[float]:
    papers = dev.head(max(_WEIGHING_PAPERS, _WEIGHING_CELLS // len(taxonomy)))
    if isinstance(ensemble, SparseEnsembleScorer):
        parts = [_sparse_sample(ensemble, batch, taxonomy) for batch in papers.batches(_WEIGHING_PAPERS)]
    else:
        width = _WEIGHING_CELLS // len(papers)
        batches = papers.batches(batch_size(len(taxonomy)))
        parts = [_dense_sample(ensemble, batch, taxonomy, width) for batch in batches]
    *scores, truth = map(np.concatenate, zip(*parts, strict=True))
    return fit_weights(scores, truth).weights


def _sparse_sample(ensemble: SparseEnsembleScorer, papers: Papers, taxonomy: Taxonomy) -> list[np.ndarray]:
    """Each member's scores and then the truth, for the topics that any member proposes."""
    proposed, scores = ensemble.member_candidates(papers)
    return [*scores, values_at(taxonomy.matrix(papers.labels), row_numbers(proposed), proposed.indices)]


def _dense_sample(
    ensemble: EnsembleScorer, papers: Papers, taxonomy: Taxonomy, width: int
) -> list[np.ndarray]:
    """Each member's scores and then the truth, for at most `width` of each paper's best topics."""
    scores = ensemble.member_scores(papers)
    truth = with_ancestors(taxonomy.matrix(papers.labels), taxonomy).toarray() > 0
    if width >= len(taxonomy):
        return [*scores, truth]
    _, best = dense_top_k(np.max(scores, axis=0), width)
    return [np.take_along_axis(matrix, best, axis=1) for matrix in (*scores, truth)]
