"""Papers per CPU second of the steps after the scorer, by the size and shape of the taxonomy.

The scorer replays random scores, so all the time goes to calibration, thresholds, closure, ranking and rows.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from measure import cpu_seconds, print_table
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.topics import TopicFacts
from hmltc.scoring.decisions import Calibration

CANDIDATES = 100
PARENTS = {
    "flat": lambda n: [],
    "tree": lambda n: [n // 10 - 1] if n >= 10 else [],
    "deep DAG": lambda n: [n // 3 - 1, n // 3 - 2] if n >= 6 else [],
}


@dataclass
class SparseReplay:
    scores: sparse.csr_array
    kind = "replay"
    save = load = NotImplemented  # These make it a `SparseScorer`, and are never called.

    def candidates(self, papers: Papers) -> sparse.csr_array:
        return self.scores[: len(papers)]


@dataclass
class DenseReplay:
    scores: np.ndarray

    def score(self, papers: Papers) -> np.ndarray:
        return self.scores[: len(papers)]


def random_candidates(papers: int, topics: int) -> sparse.csr_array:
    """About eight of each paper's candidates pass a threshold of 0.35."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(papers), CANDIDATES)
    values = rng.random(len(rows), np.float32) ** 12
    return sparse.csr_array((values, (rows, rng.integers(topics, size=len(rows)))), shape=(papers, topics))


def papers_per_cpu_second(taxonomy: Taxonomy, scorer: Any, count: int) -> int:
    topics = len(taxonomy)
    ones = np.ones(topics, dtype=bool)
    thresholds = np.full(topics, 0.35, np.float32)
    facts = TopicFacts(thresholds, ones, ones, ones, ones, own_labels=isinstance(scorer, SparseReplay))
    classifier = Classifier(taxonomy, scorer, Calibration.identity(topics), facts)
    papers = Papers.of(pa.table({"title": ["text"] * count}))
    return round(count / cpu_seconds(lambda: classifier.predict(papers)))


def row(topics: int, shape: str) -> dict[str, Any]:
    taxonomy = Taxonomy(Topic(f"t{n}", "", tuple(f"t{p}" for p in PARENTS[shape](n))) for n in range(topics))
    candidates = random_candidates(4096, topics)
    dense_papers = min(4096, 10_000_000 // topics)
    noise = np.random.default_rng(1).random((dense_papers, topics), np.float32) * 1e-4
    dense = DenseReplay(candidates[:dense_papers].toarray() + noise)
    return {
        "Topics": f"{topics:,}",
        "Shape": f"{shape}, {taxonomy.depth} levels",
        "Sparse scorer": papers_per_cpu_second(taxonomy, SparseReplay(candidates), 4096),
        "Dense scorer": papers_per_cpu_second(taxonomy, dense, dense_papers),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, nargs="+", default=[2_000, 200_000, 2_000_000])
    parser.add_argument("--shapes", nargs="+", choices=PARENTS, default=list(PARENTS))
    options = parser.parse_args()
    print_table(row(topics, shape) for topics in options.topics for shape in options.shapes)
