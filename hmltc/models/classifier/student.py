"""Slow models teach, fast models serve: any model labels the corpus for a `fast` student."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc
from pydantic import Field
from scipy import sparse

from hmltc.core import progress
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.base import Fitted, Training, batch_size
from hmltc.models.classifier.members import Member, identify, unseen_dev
from hmltc.models.classifier.model import Classifier
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.distillation import DistillationSet, SoftLabels
from hmltc.models.sentences.vectors import ReadsVectors
from hmltc.models.term_model.term_model_recipe import TermModelRecipe


class StudentRecipe(TermModelRecipe):
    """A `fast` model that learns a teacher's scores for the training papers and for all unlabelled ones."""

    name: ClassVar[str] = "student"

    teacher: str
    label_share: float = Field(0.5, ge=0, le=1)  # of a paper's own labels; the rest is the teacher's

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        return {"teacher": identify(self.teacher, corpus.taxonomy)}

    def estimate(self, size: CorpusSize) -> Cost:
        """Without the teacher's scoring, whose speed is not known."""
        return self.estimate_learning(size.papers, size)

    def fit(self, job: Training) -> Fitted:
        folder = Location.of(self.teacher)
        key = fingerprint(self.name, self.inputs(job.corpus), job.corpus.fingerprint, self.label_share)
        examples = DistillationSet.write(job.work / key, self._soft_labels(job), job.taxonomy)
        dev = unseen_dev(job.corpus, [folder])
        scorer, details = self.learn(job, examples, dev)
        details["taught_papers"] = len(examples)
        return Fitted(
            scorer, job.corpus.labelled("train"), dev, scorer.trained, built_on=[folder], details=details
        )

    def _soft_labels(self, job: Training) -> SoftLabels:
        corpus = job.corpus
        teacher = Member(Classifier.load(self.teacher), corpus.taxonomy)
        if isinstance(teacher.model.scorer, ReadsVectors):
            teacher.model.scorer.vectors.encode_ahead(job, (papers for papers, _ in _taught(corpus)))
        total = len(corpus.papers(*corpus.open_splits)) - len(corpus.labelled(*corpus.open_splits[1:]))
        with progress.task("Labelling papers with the teacher", total) as task:
            for papers, labels in _taught(corpus):
                has_labels = np.diff(labels.indptr) > 0
                scores = teacher.score(papers)
                weights = has_labels[:, None] * np.where(teacher.trained, self.label_share, 1)
                yield papers, scores + weights * (labels.toarray() - scores)
                task.advance(len(papers))


def _taught(corpus: Corpus) -> Iterator[tuple[Papers, sparse.csr_array]]:
    """The training papers, and the unlabelled papers of any split that the user did not set aside."""
    for split in corpus.open_splits:
        for papers, labels in corpus.papers(split).examples(batch_size(len(corpus.taxonomy))):
            usable = (pc.list_value_length(papers.labels).to_numpy() == 0) | (split == "train")
            yield papers.take(usable), labels[usable]
