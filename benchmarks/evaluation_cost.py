"""CPU time of the measures, of a comparison of two models and of the report, as the taxonomy grows.

The labels and answers are random, so that no model is needed: python benchmarks/evaluation_cost.py FOLDER
"""

import argparse
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.model_comparison import ModelComparison
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.ranking import JUDGED_LENGTH, ranked_topics
from hmltc.web.reports.evaluation import page_data
from hmltc.web.reports.page import render

PAPERS = 26_000
LABELS = 3
CHILDREN = 12


def make_taxonomy(size: int, is_flat: bool) -> Taxonomy:
    def parents(number: int) -> tuple[str, ...]:
        return () if is_flat or number < CHILDREN else (f"t{number // CHILDREN - 1:07}",)

    return Taxonomy(Topic(f"t{number:07}", f"Subject {number}", parents(number)) for number in range(size))


def draw_topics(random: np.random.Generator, size: int, per_paper: int) -> np.ndarray:
    """Frequencies fall off as in Zipf's law, like those of real subjects."""
    return (size ** random.random((PAPERS, per_paper))).astype(np.int32) - 1


def make_outcomes(taxonomy: Taxonomy, labels: np.ndarray, random: np.random.Generator) -> Outcomes:
    ranking = draw_topics(random, len(taxonomy), JUDGED_LENGTH)
    ranking[:, :LABELS] = np.where(random.random(labels.shape) < 0.5, labels, ranking[:, :LABELS])
    repeats = np.tril(ranking[:, :, None] == ranking[:, None, :], -1).any(axis=2)
    ranking[repeats] = -1
    direct = ranked_topics(ranking[:, :LABELS], len(taxonomy))
    assigned = taxonomy.closed(direct)
    scores = assigned.astype(float)
    scores.data = random.uniform(0.2, 1, scores.nnz)
    return Outcomes(ranked_topics(labels, len(taxonomy)), assigned, ranking, scores, direct)


@contextmanager
def timed(name: str):
    started = time.process_time()
    yield
    print(f"  {name}: {time.process_time() - started:.1f} CPU s")


def run(size: int, is_flat: bool, folder: Path) -> None:
    name = f"{size}-{'flat' if is_flat else 'tree'}"
    print(name)
    random = np.random.default_rng(0)
    taxonomy = make_taxonomy(size, is_flat)
    labels = draw_topics(random, size, LABELS)
    outcomes = make_outcomes(taxonomy, labels, random)
    rival = make_outcomes(taxonomy, labels, random)
    own_papers = np.bincount(draw_topics(random, size, 10).ravel(), minlength=size)
    with timed("measures"):
        figures = measure(outcomes, taxonomy, own_papers @ taxonomy.lineage, own_papers=own_papers)
    with timed("comparison"):
        comparison = ModelComparison.of(taxonomy, outcomes, taxonomy, rival)
        comparison.figures()
        comparison.collapsed(30, 0.2)
    with timed("report"):
        figures |= {"model": "random", "left_out": {}, "threshold": None, "promise": None}
        figures |= {"by_threshold": [], "by_precision": []}
        names = [f"Paper {number}" for number in range(PAPERS)]
        titles = pa.table({"id": names, "title": names})
        page = render("evaluation", page_data(taxonomy, outcomes, figures, titles, own_papers))
        written = (folder / f"{name}.html").write_bytes(page.encode())
    print(f"  page: {written / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the reports go")
    parser.add_argument("--topics", type=int, nargs="+", default=[200_000, 2_000_000])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for size in arguments.topics:
        for is_flat in (True, False):
            run(size, is_flat, arguments.folder)


if __name__ == "__main__":
    main()
