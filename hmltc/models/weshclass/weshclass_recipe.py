"""How the `weshclass` recipe is fitted, and what that costs."""

import logging
from typing import ClassVar, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import model_validator
from scipy import sparse

from hmltc.core import progress
from hmltc.core.arrays import fingerprint_arrays, sparse_arrays
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint_files
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.base import Fitted, Training
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.seeds.file import Seed, read_seeds
from hmltc.models.splits import deepest_labels, given_dev, open_examples
from hmltc.models.weshclass.fits import WeshClassTraining, read_classifiers
from hmltc.models.weshclass.hierarchy import branchings_of
from hmltc.models.weshclass.keywords import example_keywords, pool_keywords, text_keywords
from hmltc.models.weshclass.scorer import FORMAT_VERSION, WeshClassScorer
from hmltc.models.weshclass.settings import WeshClassSettings
from hmltc.models.weshclass.words import WordSpace, learn_vectors, learn_words

log = logging.getLogger(__name__)

_REMEDY = "Add examples, or descriptions in the papers' language, or name keywords with seed_concepts=FILE."

_SECONDS_PER_WORD = 3e-6  # to embed the sample
_SECONDS_PER_STEP = 200e-6  # of one local classifier on one document, with its gradient
_SECONDS_PER_CHOICE = 40e-6  # the same without a gradient
_SECONDS_PER_SOFTMAX_CELL = 10e-9  # of the language model: a position × a word of the vocabulary
_MAX_LIKELY_BRANCHINGS = 30  # that one paper is scored at


class WeshClassRecipe(WeshClassSettings):
    """Pre-trains a classifier at each inner topic on pseudo-documents, and self-trains them on the papers."""

    name: ClassVar[str] = "weshclass"

    @model_validator(mode="after")
    def _check_supervision(self) -> Self:
        if self.supervision == "examples" and self.seed_concepts is not None:
            raise ValueError("supervision=examples reads no keywords. Remove it, or remove seed_concepts.")
        return self

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        if self.supervision == "examples" and not len(open_examples(corpus)):
            raise InputError(
                f"{corpus.folder} has no labelled papers, which supervision=examples needs. "
                "Add some with prepare --labels, or remove that setting to learn from the topics' names."
            )
        if self.seed_concepts is None:
            return {}
        self._given_keywords(corpus.taxonomy)  # Faults in the file show now, before Ray starts.
        return {"seed_concepts": fingerprint_files([Location.of(self.seed_concepts)])}

    def estimate(self, size: CorpusSize) -> Cost:
        papers = min(size.labelled, self.papers) + min(size.papers - size.labelled, self.papers)
        length = min(size.words_per_paper / 2, self.max_words)  # without stop words
        pseudo_documents = size.topics * self.pseudo_documents
        depth = int(size.levels.max())
        branchings = min(size.topics - size.leaves + 1, _MAX_LIKELY_BRANCHINGS)
        documents = min(papers, self.self_training_papers)
        steps = pseudo_documents * (self.epochs + 1) + documents * self.rounds * depth * (depth + 1) / 2
        choices = documents * (self.rounds + 1) * (branchings + depth)
        network = (
            self.filters * len(self.widths) * max(self.widths) * length / (400 * 80)
        )  # against the default
        seconds = papers * size.words_per_paper * _SECONDS_PER_WORD
        seconds += network * (steps * _SECONDS_PER_STEP + choices * _SECONDS_PER_CHOICE)
        if self.generator == "lstm":
            positions = (3 * documents * self.language_model_epochs + pseudo_documents) * length
            seconds += positions * self.words * _SECONDS_PER_SOFTMAX_CELL
        # Self-training holds some eight float32 matrices of papers × topics.
        return Cost(seconds, BASE_MEMORY + 50 * papers * size.words_per_paper + 32 * documents * size.topics)

    def fit(self, job: Training) -> Fitted:
        with progress.task("Learning word vectors and the topics' keywords"):
            training = self.prepare(job.corpus)
        data = [training.space.vectors, *sparse_arrays(training.keywords).values()]
        fits = training.fits(
            [FORMAT_VERSION, job.corpus.fingerprint, fingerprint_arrays(data), self.model_dump()]
        )
        last = job.run(fits)[fits[-1].name]

        classifiers = read_classifiers(last.folder)
        scorer = WeshClassScorer(
            training.space, training.branchings, classifiers, len(job.taxonomy), self.blocking
        )
        details = {
            "words": len(training.space.vectors),
            "self_training_papers": len(training.documents),
            "local_classifiers": len(classifiers),
            "blocked_fraction": last.metrics["blocked"],
        }
        examples = job.corpus.labelled() if self.supervision == "names" else open_examples(job.corpus)
        trained = np.diff(training.keywords.indptr) > 0
        return Fitted(scorer, examples, given_dev(job.corpus), trained, details=details)

    def prepare(self, corpus: Corpus) -> WeshClassTraining:
        """All that the plan depends on: which topics can be learned is known only once they have keywords."""
        taxonomy = corpus.taxonomy
        sample = self._sample(corpus)
        vocabulary = learn_words(sample, self.words)
        if not len(vocabulary):
            raise InputError(f"{corpus.folder} has no training papers with words to learn from.")
        vectors = learn_vectors(sample, vocabulary, self.dimensions, self.seed)
        space = WordSpace(vocabulary, vectors, self.max_words, self.mean_vector)

        labels = deepest_labels(sample, taxonomy)
        if self.supervision == "names":
            labels = sparse.csr_array(labels.shape, dtype=np.float32)
        keywords = example_keywords(taxonomy, space, sample.take(np.diff(labels.indptr) > 0))
        if self.supervision != "examples":
            keywords = keywords + text_keywords(taxonomy, space, self._given_keywords(taxonomy))
        keywords = pool_keywords(taxonomy, keywords)
        is_known = np.diff(keywords.indptr) > 0
        _check_known(taxonomy, is_known)

        documents = space.read(Papers(sample.table[: self.self_training_papers]))
        rows = np.flatnonzero(documents.has_words)
        if not len(rows):
            raise InputError(
                f"None of the first {len(documents):,} papers has a known word. Raise self_training_papers."
            )
        branchings = branchings_of(taxonomy, is_known)
        return WeshClassTraining(self, taxonomy, branchings, space, keywords, documents[rows], labels[rows])

    def _sample(self, corpus: Corpus) -> Papers:
        """Up to `papers` labelled papers, and as many with no labels."""
        parts = [open_examples(corpus).head(self.papers)]
        room = self.papers
        for batch in corpus.papers(*corpus.open_splits).batches(4096):
            rows = np.flatnonzero(pc.list_value_length(batch.labels).to_numpy() == 0)[:room]
            parts.append(batch.take(rows))
            room -= len(rows)
            if not room:
                break
        return Papers.concat(parts)

    def _given_keywords(self, taxonomy: Taxonomy) -> list[Seed]:
        return [] if self.seed_concepts is None else read_seeds(Location.of(self.seed_concepts), taxonomy)


def _check_known(taxonomy: Taxonomy, is_known: np.ndarray) -> None:
    if not is_known.any():
        raise InputError(f"No topic has a keyword among the words of the papers. {_REMEDY}")
    unknown = taxonomy.id_array.filter(~is_known)
    if len(unknown):
        shown = ", ".join(map(repr, unknown[:3].to_pylist()))
        log.warning(
            "%d of the topics (%s) have no keyword, and are never given. %s", len(unknown), shown, _REMEDY
        )
