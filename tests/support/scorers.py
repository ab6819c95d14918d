"""Scorers that are simple enough to work out by hand, and classifiers around them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.topics import TopicFacts
from hmltc.scoring.decisions import Calibration, Scores
from hmltc.scoring.decisions.estimates import DevSample, Estimates

MEDICINE = Taxonomy(
    [
        Topic("persons", "Persons"),
        Topic("adult", "Adult", ("persons",)),
        Topic("aged", "Aged", ("adult",)),
        Topic("diseases", "Diseases"),
        Topic("lung", "Lung", ("diseases",)),
        Topic("cancer", "Cancer", ("diseases",)),
        Topic("lung cancer", "Bronchoma", ("lung", "cancer")),
    ]
)


@dataclass
class NameCounter:
    """A sparse scorer. A topic whose name occurs n times has the probability n / (n + 1)."""

    taxonomy: Taxonomy
    kind = "name-counter"

    def candidates(self, papers):
        names = [topic.name.lower() for topic in self.taxonomy]
        texts = [f"{paper['title']} {paper['abstract']}".lower() for paper in papers]
        counts = np.float32([[text.count(name) for name in names] for text in texts]).reshape(-1, len(names))
        return sparse.csr_array(counts / (counts + 1))

    def reasons(self, papers, topics):
        for columns in topics:
            named = [self.taxonomy.topic_at(column) for column in columns]
            yield [{"names": [topic.name], "neighbours": [f"on {topic.id}"]} for topic in named]

    def save(self, folder):
        (folder / "nothing.json").write_json({})

    @classmethod
    def load(cls, folder):
        return cls(MEDICINE)


@dataclass
class DenseReplay:
    """Gives each of `numbered_papers` its row of a matrix."""

    matrix: sparse.csr_array
    kind = "replay"

    def score(self, papers):
        return self.matrix[papers.titles.cast(pa.int64()).to_numpy()].toarray()


@dataclass
class SparseReplay:
    matrix: sparse.csr_array
    kind = "replay"

    def candidates(self, papers):
        return self.matrix[papers.titles.cast(pa.int64()).to_numpy()]

    def save(self, folder):
        raise NotImplementedError

    @classmethod
    def load(cls, folder):
        raise NotImplementedError


def numbered_papers(labels, taxonomy):
    """A paper for each row of a sparse matrix of labels."""
    ids = pa.ListArray.from_arrays(labels.indptr.astype(np.int32), taxonomy.id_array.take(labels.indices))
    numbers = pa.array(range(labels.shape[0])).cast(pa.string())
    return Papers.of(pa.table({"id": numbers, "title": numbers, "labels": ids}))


def untuned(scorer, taxonomy, threshold=0.6):
    """A classifier that takes the scores as they are."""
    ones = np.ones(len(taxonomy), dtype=bool)
    thresholds = np.full(len(taxonomy), threshold, np.float32)
    facts = TopicFacts(
        thresholds, ones, ones, ones.astype(int), ones.astype(int), hasattr(scorer, "candidates")
    )
    return Classifier(taxonomy, scorer, Calibration.identity(len(taxonomy)), facts, {"calibrated": False})


def promising(scorer, taxonomy, threshold=0.6):
    """`untuned`, with dev papers on which each score of a leaf was its true probability, so it keeps promises."""
    rng = np.random.default_rng(0)
    shape = (2000, len(taxonomy))
    chances = np.float32(
        rng.random(shape) * (rng.random(shape) < 2 / taxonomy.is_leaf.sum()) * taxonomy.is_leaf
    )
    scores = Scores.of_own_labels(sparse.csr_array(chances), np.ones(len(chances), dtype=bool))
    sample = DevSample(scores, sparse.csr_array(rng.random(shape) < chances))
    return replace(untuned(scorer, taxonomy, threshold), estimates=Estimates.fit([sample], None))
