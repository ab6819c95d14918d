"""What the queue of `review` gains over a random one, on arxiv-cs, with the gold labels as the cataloguer.

The learner is `weak` with its defaults. It starts from the topics' names, and is trained again after each number of
labels, whereupon the queue gets its new scores. A seed draws the collection, and the held-out papers on which top-1
accuracy is measured. The corpus and the scores are kept in this process, which spares 30 Spark jobs.
"""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, print_table

from hmltc import Classifier, Papers, Taxonomy
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.models.base import Training
from hmltc.models.classifier.tuning import build_classifier
from hmltc.models.plan import LocalRunner
from hmltc.models.weak.weak_recipe import WeakRecipe
from hmltc.scoring.decisions import pack, unpack
from hmltc.web.reviews.queues import QueueName, Queues
from hmltc.web.reviews.selection import uncertainty

LABELS = (100, 300, 1000)
QUEUES: tuple[QueueName, ...] = ("random", "uncertain")


class ScoredPapers:
    """What `Queues` reads of an index."""

    def __init__(self, papers: Papers, model: Classifier) -> None:
        batches = (unpack(pack(scores), model.taxonomy) for _, scores in model.score_batches(papers))
        self.uncertainty = np.concatenate([uncertainty(candidates) for candidates in batches])
        self.id_keys = papers.id_keys()
        self.is_in_inputs = np.ones(len(papers), dtype=bool)
        self.texts = papers.take


@dataclass(frozen=True)
class Simulation:
    taxonomy: Taxonomy
    gold: dict[str, str]
    collection: Papers
    held_out: Papers

    def run(self) -> dict[QueueName, list[float]]:
        """For each queue, top-1 accuracy with no labels and then with each number of `LABELS`."""
        from_names = self.train([])
        curves = {}
        for queue in QUEUES:
            model = from_names
            decided: list[int] = []
            curves[queue] = [self.top_1(model)]
            for labels in LABELS:
                decided = self.review(model, queue, decided, labels)
                model = self.train(decided)
                curves[queue].append(self.top_1(model))
        return curves

    def review(self, model: Classifier, queue: QueueName, earlier: list[int], labels: int) -> list[int]:
        queues = Queues(ScoredPapers(self.collection, model))
        decided = list(earlier)
        while len(decided) < labels:
            is_waiting = np.ones(len(self.collection), dtype=bool)
            is_waiting[decided] = False
            decided.append(queues.first(queue, is_waiting, np.array(decided, np.int64)))
        return decided

    def train(self, decided: list[int]) -> Classifier:
        ids = self.collection.ids.to_pylist()
        labels: list[list[str]] = [[] for _ in ids]
        for row in decided:
            labels[row] = [self.gold[ids[row]]]
        papers = self.collection.replace(labels=pa.array(labels, pa.list_(pa.string())))
        with tempfile.TemporaryDirectory() as scratch:
            work = Location.of(scratch)
            corpus = write_corpus(work / "corpus", papers, self.taxonomy, len(decided))
            job = Training(corpus, LocalRunner(work / "fits"), work, concepts=lambda: work / "no-concepts")
            return build_classifier(WeakRecipe().fit(job), self.taxonomy, Papers.concat([]))[0]

    def top_1(self, model: Classifier) -> float:
        rows = model.predict(self.held_out, limit=1).select(["id", "ranking"]).to_pylist()
        return mean(row["ranking"] == [self.gold[row["id"]]] for row in rows)


def write_corpus(folder: Location, papers: Papers, taxonomy: Taxonomy, labelled: int) -> Corpus:
    """All are training papers, as they are for `weak` when no dev or test split was given."""
    (folder / "papers/split=train/0.parquet").write_table(papers.table)
    own = taxonomy.matrix(papers.labels)
    counts = {"train": taxonomy.closed(own).sum(axis=0), "train_own": own.sum(axis=0)}
    (folder / "topics.parquet").write_table(pa.table(counts))
    splits = {split: {"papers": 0, "labelled": 0} for split in SPLITS}
    splits["train"] = {"papers": len(papers), "labelled": labelled}
    return Corpus(folder, {"fingerprint": "", "splits": splits, "splits_given": True}, taxonomy)


def simulation(data: Path, seed: int, size: int, held_out: int) -> Simulation:
    papers = pq.read_table(data / "papers.parquet")
    order = np.random.default_rng(seed).permutation(len(papers))
    return Simulation(
        taxonomy=Taxonomy.load(data / "taxonomy.tsv"),
        gold=dict(line.split("\t") for line in (data / "gold.tsv").read_text().splitlines()[1:]),
        collection=Papers.cleaned(papers.take(order[:size])),
        held_out=Papers.cleaned(papers.take(order[size : size + held_out])),
    )


def table_row(step: int, runs: list[dict[QueueName, list[float]]]) -> dict[str, Any]:
    gains = [100 * (run["uncertain"][step] - run["random"][step]) for run in runs]
    return {
        "Labels": (0, *LABELS)[step],
        "Random queue": f"{100 * mean(run['random'][step] for run in runs):.1f}",
        "Worth labelling": f"{100 * mean(run['uncertain'][step] for run in runs):.1f}",
        "Gain": f"{mean(gains):+.1f}",
        "Gain by seed": ", ".join(f"{gain:+.1f}" for gain in gains),
    }


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--papers", type=int, default=5000, help="the size of the collection")
    parser.add_argument("--held-out", type=int, default=10_000, help="how many other papers to measure on")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    runs = []
    for seed in range(options.seeds):
        runs.append(simulation(options.data / "arxiv-cs", seed, options.papers, options.held_out).run())
        print(f"Seed {seed}, after {time.process_time():.0f} CPU s: {runs[-1]}", flush=True)
    print_table(table_row(step, runs) for step in range(len(LABELS) + 1))
