"""A scorer with its calibration: from papers to the scores on which topics are decided."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.folders.checksums import file_checksums, file_sizes, fingerprint_files
from hmltc.core.folders.model_manifest import ModelFiles
from hmltc.core.storage import Location
from hmltc.data.paper_fields import METADATA_FIELDS, TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import Matrix, from_entries, row_numbers, select, with_values
from hmltc.models.base import Scorer, SparseScorer, batch_size
from hmltc.models.catalogue import load_scorer
from hmltc.models.classifier.topics import ModelTopics, TopicFacts, load_topics, save_topics
from hmltc.scoring.decisions import KEPT_PLACES, Calibration, Decider, Scores, with_ancestors
from hmltc.scoring.decisions.estimates import Estimates
from hmltc.scoring.decisions.hierarchy import raise_dense

_SPARSE_BATCH_SIZE = 4096
_LONGEST_TITLE_BYTES = 250


def is_bare_title(papers: Papers) -> np.ndarray:
    """Whether each paper's whole text is no longer than a title, whichever field holds it."""
    lengths = [pc.binary_length(papers.column(name)).to_numpy() for name in ("title", "abstract", "body")]
    return np.sum(lengths, axis=0) <= _LONGEST_TITLE_BYTES


@dataclass(frozen=True, eq=False)
class CalibratedScorer:
    """The part of a `Classifier` that an ensemble needs of its members.

    A `Matrix` here is papers × topics: dense from a `Scorer`, and sparse from a `SparseScorer`.
    """

    taxonomy: Taxonomy
    scorer: Scorer | SparseScorer
    calibration: Calibration
    facts: TopicFacts
    estimates: Estimates | None = field(default=None, kw_only=True)
    # For a model that reads metadata: the calibration of the papers that have none.
    text_calibration: Calibration | None = field(default=None, kw_only=True)

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields of a paper that the model reads."""
        return tuple(getattr(self.scorer, "fields", TEXT_COLUMNS))

    @cached_property
    def decider(self) -> Decider:
        return self._topics.decider

    @property
    def batch_size(self) -> int:
        """How many papers to score at once."""
        return _SPARSE_BATCH_SIZE if self.facts.own_labels else batch_size(len(self.taxonomy))

    def score_batches(self, papers: Papers, places: int = KEPT_PLACES) -> Iterator[tuple[Papers, Scores]]:
        """Each batch with its candidates, which serve any threshold and a ranking of up to `places`."""
        for batch in papers.batches(self.batch_size):
            scores = self.with_places(self.calibrated_scores(batch), batch.has_text(), places)
            yield batch, replace(scores, is_bare_title=is_bare_title(batch))

    def with_places(self, probabilities: Matrix, has_text: np.ndarray, places: int = KEPT_PLACES) -> Scores:
        """From `calibrated_scores` to candidates: add how good a place each topic is, and drop the rest."""
        if self.facts.own_labels:
            return self.decider.prune(Scores.of_own_labels(sparse.csr_array(probabilities), has_text), places)
        return self.decider.prune_dense(probabilities, has_text, self.facts.is_place, places)

    def readable(self, papers: Papers) -> Papers:
        """A model that reads no full text takes its start for a missing abstract."""
        return papers if "body" in self.fields else papers.with_lead_as_abstract()

    def lacks_metadata(self, papers: Papers) -> np.ndarray:
        """Whether each paper has none of the metadata that the model reads. False if it reads none."""
        has_field = [papers.has(name) for name in self.fields if name in METADATA_FIELDS]
        return ~np.any(has_field, axis=0) if has_field else np.zeros(len(papers), dtype=bool)

    def raw_scores(self, papers: Papers) -> Matrix:
        """What the scorer gives for one batch."""
        papers = self.readable(papers)
        if isinstance(self.scorer, SparseScorer):
            return self.scorer.candidates(papers)
        return self.scorer.score(papers)

    def calibrated_scores(self, papers: Papers) -> Matrix:
        """Each topic's own probability for one batch, before any parent is raised to the score of its child."""
        has_text = papers.has_text()
        if has_text.all() and len(papers):
            return self.apply_calibration(self.raw_scores(papers), papers)
        shape = (len(papers), len(self.taxonomy))
        if not has_text.any():
            return (sparse.csr_array if self.facts.own_labels else np.zeros)(shape, dtype=np.float32)
        found = self.calibrated_scores(papers.take(has_text))
        if isinstance(found, np.ndarray):
            scores = np.zeros(shape, dtype=np.float32)
            scores[has_text] = found
            return scores
        starts = found.indptr[np.append(0, has_text.cumsum())]
        return from_entries(found.data, found.indices, starts, len(self.taxonomy))

    def apply_calibration(self, raw: Matrix, papers: Papers | None = None) -> Matrix:
        """Calibrate the scorer's output for these papers, and leave out the topics that the model cannot give."""
        if not isinstance(raw, np.ndarray):
            raw = select(raw, self.facts.trained[raw.indices] & (raw.data > 0))
        if self.text_calibration is None or papers is None:
            scores = self.calibration.apply(raw)
        else:
            scores = _calibrate_by_row(
                raw, self.lacks_metadata(papers), self.text_calibration, self.calibration
            )
        if isinstance(scores, np.ndarray):
            scores[:, ~self.facts.trained] = 0
        return scores

    def probabilities(self, papers: Papers) -> np.ndarray:
        """Calibrated scores for one batch as a dense papers × topics array. No topic outscores its parents."""
        scores = self.calibrated_scores(papers)
        if not isinstance(scores, np.ndarray):
            return with_ancestors(scores, self.taxonomy).toarray()
        raise_dense(scores, self.taxonomy)
        return scores

    def save(self, folder: Location) -> ModelFiles:
        """Write all but the manifest."""
        self.scorer.save(folder / "scorer")
        save_topics(folder, self._topics)
        return ModelFiles(
            scorer=self.scorer.kind,
            fields=list(self.fields),
            fingerprint=fingerprint_files(folder.files()),
            files=file_sizes(folder),
            checksums=file_checksums(folder),
        )

    @classmethod
    def load_parts(cls, folder: Location, scorer_kind: str, **more: Any) -> Self:
        """The inverse of `save`. `more` are a subclass's own fields."""
        scorer = load_scorer(scorer_kind, folder / "scorer")
        return cls(scorer=scorer, **load_topics(folder)._asdict(), **more)

    @property
    def _topics(self) -> ModelTopics:
        return ModelTopics(self.taxonomy, self.facts, self.calibration, self.estimates, self.text_calibration)


def _calibrate_by_row(raw: Matrix, is_marked: np.ndarray, marked: Calibration, others: Calibration) -> Matrix:
    if is_marked.all():
        return marked.apply(raw)
    scores = others.apply(raw)
    if not is_marked.any():
        return scores
    if isinstance(raw, np.ndarray):
        scores[is_marked] = marked.apply(raw[is_marked])
        return scores
    return with_values(raw, np.where(is_marked[row_numbers(raw)], marked.apply(raw).data, scores.data))
