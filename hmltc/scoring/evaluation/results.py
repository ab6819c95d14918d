"""Models' results in the form that `compare` reads, and the file in which a sweep keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.core.versioning import check_format_version
from hmltc.scoring.evaluation.metrics import headline
from hmltc.scoring.evaluation.paired import Tallies

RESULTS = "results.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Result:
    """One model on one set of papers."""

    name: str  # the same for results that differ only in their seed
    seed: int
    test_data: str  # identifies the papers and labels that were scored
    metrics: Mapping[str, float]
    topics: Mapping[str, Sequence[Any]]  # name, papers and F1 of each topic that has test papers
    averaged_over: str  # identifies the topics that the micro and macro figures cover
    # For each measure of F1, its terms by paper. Empty unless the papers were scored just now.
    tallies: Mapping[str, Tallies] = field(default_factory=dict, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "tallies"}


def as_result(name: str, seed: int, test_data: str, figures: Mapping[str, Any]) -> Result:
    tested = [topic for topic in figures["by_topic"] if topic["papers"]]
    topics = {topic["id"]: [topic["name"], topic["papers"], topic["f1"]] for topic in tested}
    averaged_over = fingerprint(sorted(topic["id"] for topic in tested if topic["headline"]))
    metrics = headline(figures)
    # Under the names that `evaluate` logs. Its runs from release 0.1.0 have none of these.
    for group, recalls in figures.get("recall_by_examples", {}).items():
        metrics |= {f"recall_by_examples.{group}.{key}": value for key, value in headline(recalls).items()}
    return Result(name, seed, test_data, metrics, topics, averaged_over)


def results_to_json(results: list[Result]) -> dict[str, Any]:
    return {"format_version": _FORMAT_VERSION, "results": [result.to_json() for result in results]}


def results_from_json(stored: Any, where: str) -> list[Result]:
    try:
        check_format_version(where, stored["format_version"], _FORMAT_VERSION)
        return [Result(**result) for result in stored["results"]]
    except (KeyError, TypeError):
        raise InputError(f"{where} does not hold the results of a sweep.") from None
