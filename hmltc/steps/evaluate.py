"""`hmltc evaluate`."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from hmltc import progress
from hmltc.classifier import Classifier
from hmltc.classifier.decisions import Scores
from hmltc.classifier.learned import Learned
from hmltc.evaluation.metrics import Outcomes, measure
from hmltc.papers import Papers
from hmltc.readers.base import ReadOptions
from hmltc.steps.arguments import Paths, as_paths
from hmltc.steps.labelled import TestSet
from hmltc.steps.load import model_folder
from hmltc.storage import PathLike
from hmltc.taxonomy.labels import LabelResolver
from hmltc.tracking.runs import tracked


def evaluate(
    model: PathLike,
    inputs: Paths,
    *,
    labels: "PathLike | None" = None,
    branches: str = "all",
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Measure a model on a corpus's test split or on labelled files, leaving out what it learned from."""
    folder = model_folder(model)
    classifier = Classifier.load(folder)
    resolver = LabelResolver.of(classifier.taxonomy, branches)
    tests = TestSet.open(as_paths(inputs), labels, ReadOptions(format, encoding, fields or {}))
    about = {key: classifier.manifest[key] for key in ("recipe", "settings")}
    with tracked(
        "evaluate", about | {"inputs": {"model": classifier.fingerprint, "papers": tests.fingerprint}}
    ) as run:
        started = time.perf_counter()
        batches = tests.batches(resolver, Learned.load(folder))
        outcomes = gather(classifier, (s for papers in batches for s in classifier.score_batches(papers)))
        if outcomes is None:
            raise tests.nothing_to_score()
        speed = len(outcomes.ranking) / (time.perf_counter() - started)
        figures = measure(outcomes, classifier.taxonomy, classifier.facts.training_papers)
        figures = {
            "model": classifier.fingerprint,
            "left_out": dict(tests.left_out),
            "papers_per_second": speed,
        } | figures
        run.log_metrics(figures)
        run.log_json("metrics.json", figures)
    return figures


def gather(classifier: Classifier, scored: Iterable[tuple[Papers, Scores]]) -> Outcomes | None:
    labels, assigned, rankings = [], [], []
    with progress.task("Evaluating") as task:
        for papers, scores in scored:
            decisions = classifier.decider.decide(scores)
            labels.append(classifier.taxonomy.matrix(papers.labels))
            assigned.append(decisions.topics.astype(bool))
            rankings.append(decisions.ranking)
            task.advance(len(papers))
            task.detail = f"{task.done:,} papers"
    if not labels:
        return None
    return Outcomes(sparse.vstack(labels, "csr"), sparse.vstack(assigned, "csr"), np.concatenate(rankings))


def measure_scores(classifier: Classifier, papers: Papers, probabilities: np.ndarray) -> dict[str, Any]:
    """The figures for papers that are scored already."""
    decisions = classifier.decider.decide(classifier.with_places(probabilities, papers.has_text()))
    outcomes = Outcomes(
        classifier.taxonomy.matrix(papers.labels), decisions.topics.astype(bool), decisions.ranking
    )
    return measure(outcomes, classifier.taxonomy, classifier.facts.training_papers)


def headline(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in figures.items() if isinstance(value, int | float)}
