"""Models' results in the form that `compare` reads, and the file in which a sweep keeps them."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hmltc.classifier import Classifier
from hmltc.classifier.learned import Learned
from hmltc.errors import InputError
from hmltc.evaluation.comparison import Result
from hmltc.evaluation.metrics import Outcomes, measure
from hmltc.evaluation.paired import Tallies
from hmltc.folders import fingerprint
from hmltc.steps.evaluate import gather, headline
from hmltc.steps.labelled import TestSet
from hmltc.taxonomy.labels import LabelResolver

RESULTS = "results.json"
_FORMAT_VERSION = 1


def outcomes_on(tests: TestSet, model: Classifier, resolver: LabelResolver, learned: Learned) -> Outcomes:
    scored = (pair for papers in tests.batches(resolver, learned) for pair in model.score_batches(papers))
    if (outcomes := gather(model, scored)) is None:
        raise tests.nothing_to_score()
    return outcomes


def score(name: str, classifier: Classifier, tests: TestSet, learned: Learned, branches: str) -> Result:
    """The figures of `evaluate`, with the model's size and training time."""
    taxonomy, manifest, started = classifier.taxonomy, classifier.manifest, time.perf_counter()
    outcomes = outcomes_on(tests, classifier, LabelResolver.of(taxonomy, branches), learned)
    costs = {
        "papers_per_second": len(outcomes.ranking) / (time.perf_counter() - started),
        "train_seconds": manifest["seconds"],
        "model_megabytes": sum(manifest["files"].values()) / 1e6,
    }
    figures = measure(outcomes, taxonomy, classifier.facts.training_papers)
    figures |= costs | {f"left_out.{why}": count for why, count in tests.left_out.items()}
    counted = [column for column, topic in enumerate(figures["by_topic"]) if topic["headline"]]
    tallies = Tallies.of(taxonomy.closed(outcomes.labels)[:, counted], outcomes.assigned[:, counted])
    return replace(as_result(name, manifest["settings"]["seed"], tests.scored, figures), tallies=tallies)


def as_result(name: str, seed: int, test_data: str, figures: Mapping[str, Any]) -> Result:
    tested = [topic for topic in figures["by_topic"] if topic["papers"]]
    topics = {topic["id"]: [topic["name"], topic["papers"], topic["f1"]] for topic in tested}
    averaged_over = fingerprint(sorted(topic["id"] for topic in tested if topic["headline"]))
    return Result(name, seed, test_data, headline(figures), topics, averaged_over)


def results_to_json(results: list[Result]) -> dict[str, Any]:
    return {"format_version": _FORMAT_VERSION, "results": [result.to_json() for result in results]}


def results_from_json(stored: Any, where: str) -> list[Result]:
    try:
        if stored["format_version"] > _FORMAT_VERSION:
            raise InputError(f"{where} has format version {stored['format_version']}. Upgrade hmltc.")
        return [Result(**result) for result in stored["results"]]
    except (KeyError, TypeError):
        raise InputError(f"{where} does not hold the results of a sweep.") from None
