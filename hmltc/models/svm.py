"""The top-down hierarchical SVM (Dumais and Chen 2000), a baseline of HierCon's section VI."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import softmax

from hmltc.core.arrays import load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.base import Fitted, Recipe, Training
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.plan import Fit, FitContext
from hmltc.models.splits import given_dev, open_examples
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.terms import term_contributions

FORMAT_VERSION = 2  # Version 1 names no tokeniser.
_FILE = "svm.safetensors"
_ROOT = -1
_BATCH_PAPERS = 4096
_MAX_WEIGHTS = 10_000_000
_SHARPNESS = 8  # logits per unit of margin

_SECONDS_PER_WORD = 50e-9  # of the papers that one SVM learns from
_SECONDS_PER_BRANCH = 5e-3


@dataclass(frozen=True)
class SvmScorer:
    """A paper goes down from the root. At each node, a softmax of the SVMs' margins splits its probability.

    A branch leads from a node to a child, or to the node itself where papers stop there. Branches stand in
    the order of their nodes, from the root (-1) down.
    """

    kind: ClassVar[str] = "svm"
    is_fast: ClassVar[bool] = True

    vocabulary: Vocabulary
    branches: np.ndarray  # rows of a node and where it leads
    weights: sparse.csr_array  # terms × branches
    bias: np.ndarray
    topics: int

    def score(self, papers: Papers) -> np.ndarray:
        vectors = self.vocabulary.vectors(papers)
        margins = (vectors @ self.weights).toarray() + self.bias
        # The probability of reaching each topic. The last column is the root's.
        reached = np.zeros((len(papers), self.topics + 1), np.float32)
        reached[:, _ROOT] = np.diff(vectors.indptr) > 0
        nodes, starts = np.unique(self.branches[:, 0], return_index=True)
        ends = [*starts[1:], len(self.branches)]
        for node, start, end in zip(nodes, starts, ends, strict=True):
            probabilities = reached[:, [node]] * softmax(_SHARPNESS * margins[:, start:end], axis=1)
            targets = self.branches[start:end, 1]
            goes_down = targets != node
            reached[:, targets[goes_down]] += probabilities[:, goes_down]
        return np.minimum(reached[:, : self.topics], 1)

    @property
    def tokeniser(self) -> int:
        return self.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Exact parts of the sum of the margins on the way down to the topic."""
        return term_contributions(self.vocabulary, self._term_weights, papers, topics)

    def _term_weights(self, terms: np.ndarray, values: np.ndarray, topics: np.ndarray) -> np.ndarray:
        on_path = np.zeros((len(self.branches), len(topics)), np.float32)
        nodes = self.branches[:, 0]
        targets = self.branches[:, 1]
        for column, topic in enumerate(topics):
            frontier = np.array([topic])
            while len(frontier):  # Walk up to the root, along every path.
                leads_here = np.isin(targets, frontier) & (targets != nodes)
                on_path[leads_here, column] = 1
                frontier = nodes[leads_here]
        return values[:, None] * (self.weights[terms] @ on_path)

    def save(self, folder: Location) -> None:
        arrays = {
            **self.vocabulary.to_arrays(),
            "branches": self.branches,
            "bias": self.bias,
            "topics": np.asarray(self.topics),
        }
        save_versioned(folder / _FILE, FORMAT_VERSION, arrays | sparse_arrays(self.weights))

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _FILE, FORMAT_VERSION)
        vocabulary = Vocabulary.from_arrays(arrays)
        return cls(vocabulary, arrays["branches"], sparse_from(arrays), arrays["bias"], int(arrays["topics"]))


class SvmRecipe(Recipe):
    """One linear SVM for each branch of the taxonomy, trained on the papers under its parent."""

    name: ClassVar[str] = "svm"
    needs_torch: ClassVar[bool] = False

    terms: int = Field(100_000, ge=1, le=20_000_000)
    papers: int = Field(50_000, ge=1)
    cost: float = Field(1.0, gt=0)

    def estimate(self, size: CorpusSize) -> Cost:
        papers = min(size.labelled, self.papers)
        words = papers * size.words_per_paper
        # Every branch is a pass over the papers under its parent.
        seconds = words * size.branches_per_paper * _SECONDS_PER_WORD + size.used_topics * _SECONDS_PER_BRANCH
        return Cost(seconds, BASE_MEMORY + 50 * words)

    def fit(self, job: Training) -> Fitted:
        train = open_examples(job.corpus)
        has_words = len(Vocabulary.learn(train.head(self.papers).batches(_BATCH_PAPERS), 1)) > 0
        if not has_words:
            raise InputError(
                f"{job.corpus.folder} has no labelled papers with words to learn from. "
                "Add some, or use --recipe weak, which learns from the topics' names."
            )
        inputs = [FORMAT_VERSION, train.fingerprint, self.model_dump()]
        done = job.run([Fit(self.name, partial(self._learn_on_worker, train), inputs, needs_torch=False)])
        scorer = SvmScorer.load(done[self.name].folder)
        trained = np.isin(np.arange(scorer.topics), scorer.branches[:, 1])
        details = {"terms": len(scorer.vocabulary)}
        return Fitted(scorer, train, given_dev(job.corpus), trained, details=details)

    def _learn_on_worker(self, train: Selection, context: FitContext) -> dict[str, float]:
        scorer = self.learn(train.corpus.taxonomy, train.head(self.papers))
        scorer.save(context.out)
        return {"branches": len(scorer.branches)}

    def learn(self, taxonomy: Taxonomy, examples: Papers) -> SvmScorer:
        vocabulary = Vocabulary.learn(examples.batches(_BATCH_PAPERS), self.terms)
        vectors = vocabulary.vectors_in_batches(examples)
        weights_per_branch = max(1, _MAX_WEIGHTS // len(taxonomy))
        branches = []
        weights = []
        bias = []
        for node, rows, positives in _training_sets(taxonomy, examples):
            node_vectors = vectors[rows].astype(np.float64)
            for target, is_positive in positives.items():
                coefficients, intercept = self._fit_binary(node_vectors, is_positive)
                pruned = np.argsort(-np.abs(coefficients))[weights_per_branch:]
                coefficients[pruned] = 0
                branches.append((node, target))
                weights.append(sparse.csr_array(coefficients[None].astype(np.float32)))
                bias.append(intercept)
        table = sparse.vstack(weights).T.tocsr()
        return SvmScorer(vocabulary, np.array(branches), table, np.array(bias, np.float32), len(taxonomy))

    def _fit_binary(self, vectors: sparse.csr_array, is_positive: np.ndarray) -> tuple[np.ndarray, float]:
        from sklearn.exceptions import ConvergenceWarning  # Serving does not need scikit-learn.
        from sklearn.svm import LinearSVC

        if is_positive.all():
            return np.zeros(vectors.shape[1]), 1.0
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=self.cost, class_weight="balanced", dual=True, tol=0.01, random_state=self.seed)
            svm.fit(vectors, is_positive)
        return svm.coef_[0], svm.intercept_[0]


def _training_sets(
    taxonomy: Taxonomy, examples: Papers
) -> Iterator[tuple[int, np.ndarray, dict[int, np.ndarray]]]:
    """Each node that has papers, the rows of those papers, and which of them take each branch in use."""
    by_topic = taxonomy.closed(taxonomy.matrix(examples.labels)).T.tocsr()

    def papers_under(topic: int) -> np.ndarray:
        if topic == _ROOT:
            return np.unique(by_topic.indices)
        return np.sort(by_topic.indices[by_topic.indptr[topic] : by_topic.indptr[topic + 1]])

    top_level = np.flatnonzero(taxonomy.levels == 1)
    for node, children in [(_ROOT, top_level), *taxonomy.families]:
        rows = papers_under(node)
        if not len(rows):
            continue
        positives = {
            int(child): np.isin(rows, child_rows)
            for child in children
            if len(child_rows := papers_under(child))
        }
        stops_here = np.ones(len(rows), bool)
        for is_positive in positives.values():
            stops_here &= ~is_positive
        if stops_here.any():
            positives[node] = stops_here
        yield node, rows, positives
