"""The results that `compare` sets side by side, from sweeps, MLflow runs and models."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint, kind_of
from hmltc.core.storage import Location, PathLike
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import score
from hmltc.models.classifier.learned import Learned
from hmltc.models.classifier.model_folder import check_model
from hmltc.scoring.evaluation.results import RESULTS, Result, as_result, results_from_json
from hmltc.scoring.evaluation.testset import TestSet
from hmltc.tracking.locating import model_folder
from hmltc.tracking.models import is_mlflow_uri
from hmltc.tracking.records import Record, read_run

_RUN = re.compile(r"(?:runs:/)?([0-9a-f]{32})/?")


class KeyedResult(NamedTuple):
    key: str  # the same for results that differ only in their seed
    result: Result


def open_source(source: PathLike) -> Location | list[KeyedResult]:
    """A model's folder, or the results that are stored there."""
    if (run := _RUN.fullmatch(str(source))) and not Location.of(source).exists():
        return _from_run(read_run(run[1], (RESULTS, "metrics.json")))
    folder = model_folder(source)
    if is_mlflow_uri(source) or kind_of(folder):
        return folder
    if not (folder.is_folder() and (folder / RESULTS).exists()):
        raise InputError(f"{source} is not a model, the folder of a finished sweep, or an MLflow run's id.")
    return _keyed(results_from_json((folder / RESULTS).read_json(), str(folder)), str(folder))


def _keyed(results: Sequence[Result], sweep: str) -> list[KeyedResult]:
    return [KeyedResult(fingerprint(sweep, result.name), result) for result in results]


def _from_run(run: Record) -> Location | list[KeyedResult]:
    if RESULTS in run.files:
        sweep = run.tags.get("mlflow.parentRunId", run.id)
        return _keyed(results_from_json(run.files[RESULTS], f"The run {run.id}"), sweep)
    if run.tags.get("hmltc.job") == "evaluate" and (figures := run.files.get("metrics.json")):
        return [_from_evaluation(run, figures)]
    if "hmltc.model_uri" in run.tags:
        return model_folder(run.tags["hmltc.model_uri"])
    raise InputError(f"The run {run.id} has no results. Name a finished run of sweep, evaluate or train.")


def _from_evaluation(run: Record, figures: Mapping[str, Any]) -> KeyedResult:
    recipe = run.settings["recipe"]
    settings = {key: value for key, value in run.settings.items() if key.startswith("settings.")}
    seed = int(settings.pop("settings.seed"))
    test_data = figures["test_data"]
    # These counts stand in for the corpus. Which other topics are listed can vary with the seed.
    training_papers = [topic["training_papers"] for topic in figures["by_topic"] if topic["papers"]]
    result = as_result(f"{recipe} {run.id[:8]}", seed, test_data, figures)
    return KeyedResult(fingerprint(recipe, settings, training_papers, test_data), result)


def score_models(models: Mapping[str, Location], tests: TestSet, branches: str) -> dict[str, KeyedResult]:
    manifests = {name: check_model(folder) for name, folder in models.items()}
    learned = Learned.load(*models.values())
    found = {}
    for name, folder in models.items():
        manifest = manifests[name]
        key = fingerprint(manifest["recipe"], manifest["settings"] | {"seed": None}, manifest["inputs"])
        found[name] = KeyedResult(key, score(name, Classifier.load(folder), tests, learned, branches))
    return found


def name_results(sources: Sequence[tuple[str, Sequence[KeyedResult]]]) -> list[Result]:
    """Give one name to the seeds of the same settings, and different names to all else."""
    groups: dict[tuple[str, int], list[tuple[str, Result]]] = {}
    repeats = Counter[tuple[str, int]]()
    for source, found in sources:
        for key, result in found:
            groups.setdefault((key, repeats[key, result.seed]), []).append((source, result))
            repeats[key, result.seed] += 1  # The same seed again is no new sample, so it starts another row.
    leaders = [group[0] for group in groups.values()]
    uses = Counter(result.name for _, result in leaders)
    taken = set()
    named = []
    for (source, first), group in zip(leaders, groups.values(), strict=True):
        name = first.name if uses[first.name] == 1 or source == first.name else f"{source}: {first.name}"
        while name in taken:
            name += " again"
        taken.add(name)
        named += [replace(result, name=name) for _, result in group]
    return named
