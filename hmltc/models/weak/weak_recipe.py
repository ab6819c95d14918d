"""The settings of the `weak` recipe, and how it is fitted."""

import logging
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from hmltc.core import progress
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint, read_manifest
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models import distillation
from hmltc.models.base import Fitted, Recipe, Training, batch_size
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.distillation import DistillationSet, SoftLabels
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.sample import read_sample, sample_size, teacher_cost
from hmltc.models.self_training.teacher import Teacher, self_train
from hmltc.models.self_training.texts import TopicTexts
from hmltc.models.self_training.views import WeightedViews, covered_classes, initial_bias
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.splits import given_dev, open_examples
from hmltc.models.term_model import ridge
from hmltc.models.term_model.scorer import FastScorer
from hmltc.models.term_model.term_model_recipe import TermModelRecipe
from hmltc.models.weak.views import (
    TextVectors,
    concept_view,
    embedding_view,
    encoder_view,
    joint_points,
    word_view,
)

log = logging.getLogger(__name__)

_TEACHER_VERSION = 3  # Soft labels that an earlier teacher left in the work folder are not used.
_WEIGHT_BESIDE_ENCODER = 0.5  # of the views that are learned from the sample
# With too few dev papers to tune on. The teacher shares one unit of score among the leaves, so theirs are low.
_LEAST_DEV_PAPERS = 10
_LEAF_THRESHOLD = 0.07
_INNER_THRESHOLD = 0.5
_TEMPERING = 0.45
_REMEDY = "Add examples, or descriptions in the papers' language."


class StudentSettings(TermModelRecipe):
    terms: int = Field(100_000, ge=1, le=20_000_000)


class WeakRecipe(Recipe):
    """Learns from topics' names, any examples and unlabelled papers, and teaches a term model."""

    name: ClassVar[str] = "weak"

    papers: int = Field(50_000, ge=1)
    dimensions: int = Field(128, ge=2, le=1024)
    rounds: int = Field(3, ge=0, le=100)
    hiercon_weight: float = Field(0, ge=0, le=10)
    pretrained: str | None = Field(None, min_length=1)
    pretrained_papers: int = Field(5000, ge=1)
    encoding: EncoderSettings = Field(default_factory=EncoderSettings)
    student: StudentSettings = Field(default_factory=StudentSettings)

    @property
    def needs_concepts(self) -> bool:
        return self.hiercon_weight > 0

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        if self.pretrained is None:
            return {}
        return {"pretrained": self.encoding.identify(self.pretrained)}

    def estimate(self, size: CorpusSize) -> Cost:
        cost = teacher_cost(size, self.papers, self.rounds, self.dimensions)
        if self.pretrained is not None:
            texts = min(sample_size(size, self.papers), self.pretrained_papers) + size.topics
            cost = cost.then(Cost(self.encoding.seconds(texts, size.words_per_paper), BASE_MEMORY))
        taught = size.labelled + min(size.papers - size.labelled, self.papers)
        return cost.then(self.student.estimate_learning(taught, size))

    def fit(self, job: Training) -> Fitted:
        folder = job.work / self._teacher_key(job)
        examples = DistillationSet.write(folder, self._soft_labels(job), job.taxonomy)
        dev = given_dev(job.corpus)
        student = self.student.model_copy(update={"seed": (self.seed + self.student.seed) % 2**31})
        scorer, details = student.learn(job, examples, dev)
        details["taught_papers"] = len(examples)
        thresholds = None
        if len(dev) < _LEAST_DEV_PAPERS:
            thresholds = np.where(job.taxonomy.is_leaf, _LEAF_THRESHOLD, _INNER_THRESHOLD).astype(np.float32)
            if len(examples) <= ridge.MAX_PAPERS:
                scorer = _tempered(scorer)
                thresholds = expit(_temper(logit(thresholds)))
        return Fitted(scorer, open_examples(job.corpus), dev, scorer.trained, thresholds, details=details)

    def _teacher_key(self, job: Training) -> str:
        sources = self.inputs(job.corpus)
        if self.needs_concepts:
            sources["concepts"] = read_manifest(job.concepts(), "concepts")["fingerprint"]
        settings = self.model_dump(mode="json", exclude={"student"})
        return fingerprint(
            "weak", _TEACHER_VERSION, distillation.FORMAT_VERSION, job.corpus.fingerprint, settings, sources
        )

    def _soft_labels(self, job: Training) -> SoftLabels:
        """A generator, so that no teacher is fitted if an earlier run stored its output."""
        sample = read_sample(job.corpus, self.papers)
        with progress.task("Learning from names and unlabelled papers"):
            teacher = self._fit_teacher(job, sample)
        for rows, probabilities in teacher.probabilities(teacher.temperature()):
            yield Papers(sample.table[rows]), teacher.classes.topic_scores(rows, probabilities)
        yield from _examples_after(job.corpus, self.papers)

    def _fit_teacher(self, job: Training, sample: Papers) -> Teacher:
        texts = TopicTexts.of(job.taxonomy)
        leaves = Classes.leaves(job.taxonomy, sample)
        encoder = self._encoder(job)  # A model that cannot be loaded shows before the long steps.
        vectors = TextVectors.of(sample, texts)
        if not vectors.papers.nnz:
            raise InputError(f"{job.corpus.folder} has no training papers with words to learn from.")
        embedded = embedding_view(vectors, texts, leaves, self.dimensions, self.seed)
        points = embedded.papers
        weight = 1.0 if encoder is None else _WEIGHT_BESIDE_ENCODER
        views = [(weight, embedded), (weight, word_view(vectors, leaves))]
        if encoder is not None:
            first_papers = Papers(sample.table[: self.pretrained_papers])
            encoded = encoder_view(
                partial(encoder.for_training, job=job), first_papers, points, texts, leaves
            )
            views.append((1.0, encoded))
            points = joint_points(points, encoded.papers)
        if self.needs_concepts:
            concepts = Concepts.open(job.concepts())
            views.append((self.hiercon_weight, concept_view(concepts, sample, texts, leaves)))
        _check_coverage(views, leaves)
        return self_train(leaves, views, initial_bias(views, texts.is_generic, leaves), points, self.rounds)

    def _encoder(self, job: Training) -> SentenceVectors | None:
        if self.pretrained is None:
            return None
        return SentenceVectors.prepare(self.pretrained, self.encoding, job.work, "leave it out")


def _temper(logits: np.ndarray) -> np.ndarray:
    """Logits drawn toward that of the leaves' threshold."""
    pivot = float(logit(_LEAF_THRESHOLD))
    return pivot + _TEMPERING * (logits - pivot)


def _tempered(scorer: FastScorer) -> FastScorer:
    """Ridge regression is all but certain of the papers that it was fitted to, which are the user's collection."""
    linear = replace(
        scorer.linear, scales=_TEMPERING * scorer.linear.scales, bias=_temper(scorer.linear.bias)
    )
    arrays = vars(scorer.network)
    outputs = {name: _TEMPERING * arrays[name] for name in ("output", "second_output") if name in arrays}
    network = replace(scorer.network, bias=_temper(scorer.network.bias), **outputs)
    return replace(scorer, linear=linear, network=network)


def _examples_after(corpus: Corpus, skip: int) -> SoftLabels:
    """The examples for which the sample had no room go straight to the student."""
    examples = open_examples(corpus)
    if len(examples) <= skip:
        return
    for papers, targets in examples.examples(batch_size(len(corpus.taxonomy))):
        if skip < len(papers):
            yield Papers(papers.table[skip:]), targets[skip:].toarray()
        skip = max(0, skip - len(papers))


def _check_coverage(views: WeightedViews, leaves: Classes) -> None:
    is_covered = covered_classes(views)
    if not is_covered.any():
        raise InputError(
            f"No topic has an example, or a name or description with a word of the papers. {_REMEDY}"
        )
    uncovered = leaves.columns[~is_covered]
    if len(uncovered):
        shown = ", ".join(repr(leaves.taxonomy.ids[column]) for column in uncovered[:3])
        log.warning("The papers have no word of %d of the topics (%s). %s", len(uncovered), shown, _REMEDY)
