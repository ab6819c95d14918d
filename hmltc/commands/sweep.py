"""`hmltc sweep`."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import TypedDict

from hmltc.commands.concepts import mine_concepts
from hmltc.commands.flow_config import read_config
from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import EvaluateOptions
from hmltc.commands.options.flows import SweepOptions
from hmltc.commands.prepare import prepare
from hmltc.commands.sweeps.config import SweepConfig, Variant
from hmltc.commands.sweeps.running import TrialSummary, run_trials
from hmltc.commands.sweeps.trial import Trial
from hmltc.commands.training.budget import check_cost
from hmltc.commands.training.choice import choose_recipe
from hmltc.commands.training.fitting import model_origin
from hmltc.commands.training.runners import RunnerFactory, choose_runner
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.core.locks import lock
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.files.source import find_files
from hmltc.data.readers.base import ReadOptions
from hmltc.engines.ray.cluster import is_remote
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.models.base import Recipe
from hmltc.models.classifier.model_folder import check_model
from hmltc.scoring.evaluation.comparison import CompareResult, side_by_side
from hmltc.scoring.evaluation.results import RESULTS, results_to_json
from hmltc.scoring.evaluation.testset import TestSet
from hmltc.tracking.models import fetch_model
from hmltc.tracking.runs import tracked

_WORK = "trials/_work"


class TrialCounts(TypedDict):
    done: int
    up_to_date: int
    failed: int


class SweepResult(TypedDict):
    """What came of a sweep's trials."""

    out: str
    run_id: str | None  # in MLflow, where each trial is a child run
    counts: TrialCounts
    trials: list[TrialSummary]
    comparison: CompareResult | None  # as `compare` gives it; None if every trial failed


@command(SweepOptions)
def sweep(options: SweepOptions) -> SweepResult:
    """Train and evaluate a grid of settings over seeds, doing only the trials that are not done yet.

    A trial that fails does not stop the others: it is listed under `trials` with its error.

    Args:
        The fields of `SweepOptions`.

    Returns:
        Each trial's status and metrics, and the variants side by side.

    Raises:
        UsageError: The file has wrong settings. All faults of the grid are reported before any work.
        InputError: The corpus or the test papers cannot be used.
        BusyError: Another run is writing the sweep's folder.
        ClusterError: There is too little memory, or Ray cannot give the workers that were asked for.

    Example:
        >>> result = hmltc.sweep("sweep.toml", settings={"seeds": [0]}, local=True)
        >>> print([trial["status"] for trial in result["trials"]])
    """
    file = Location.of(options.config)
    parsed = SweepConfig.parse(read_config(file, options.settings or {}), str(file))
    points = parsed.points()
    make_runner = _choose_runner(parsed, options.local, options.workers)
    _check_sections(parsed)
    folder = Location.of(parsed.out)
    folder.make_folder()
    with lock(folder):
        trials = _make_trials(parsed, points, folder)
        _check_costs(
            trials, parsed, is_local=bool(parsed.train.local) if options.local is None else options.local
        )
        with tracked(
            "sweep", {"config": file, "out": folder, "seeds": parsed.seeds, "grid": parsed.grid}
        ) as run:
            summaries = run_trials(trials, make_runner, folder / _WORK, run)
            counts = _count(summaries)
            results = [result for trial in trials if (result := trial.result())]
            stored = results_to_json(results)
            (folder / RESULTS).write_json(stored)
            run.log_json(RESULTS, stored)
            run.log_metrics({"trials": counts})
        if not counts["failed"]:
            (folder / _WORK).delete()
    comparison = side_by_side(results) if results else None
    return SweepResult(out=str(folder), run_id=run.id, counts=counts, trials=summaries, comparison=comparison)


def _choose_runner(config: SweepConfig, local: bool | None, workers: int | None) -> RunnerFactory:
    if local:  # It overrules the file, whose workers are meant for a cluster.
        return choose_runner(True, workers, None, None)
    section = config.train
    return choose_runner(
        local=local is None and bool(section.local),
        workers=section.workers if workers is None else workers,
        cpus=section.cpus_per_worker,
        gpus=section.gpus_per_worker,
        ignore_memory=bool(section.ignore_memory),
    )


def _check_sections(config: SweepConfig) -> None:
    """Find now the faults that would otherwise show only after long work."""
    if isinstance(config.concepts, dict):
        ConceptSettings.parse(config.concepts, "concepts")
    if config.evaluate.labels:
        find_files([config.evaluate.labels])


def _check_costs(trials: Sequence[Trial], config: SweepConfig, *, is_local: bool) -> None:
    """Of one seed of each variant that has training left to do."""
    ignore_memory = bool(config.train.ignore_memory) or (not is_local and is_remote())
    one_per_name = {trial.name: trial for trial in trials if not trial.is_trained()}
    for trial in one_per_name.values():
        check_cost(trial.recipe, trial.corpus, has_concepts=True, ignore_memory=ignore_memory)


def _make_trials(config: SweepConfig, points: Sequence[Variant], folder: Location) -> list[Trial]:
    """Prepares the corpus and mines the concepts, where they are needed and not up to date."""
    if config.prepare:
        prepare(**config.prepare.arguments(), out=folder / "corpus", reuse=True)
    corpus = Corpus.open(config.corpus or folder / "corpus")
    tests = _open_tests(config, corpus)
    concepts_folder = cache(partial(_concepts_folder, config, corpus, folder))
    trials = []
    for name, recipe in _choose_recipes(config, points, corpus, folder):
        concepts = concepts_folder() if recipe.needs_concepts else None
        origin = model_origin(recipe, corpus, concepts)
        work_key = recipe.preprocessing_key
        trial = Trial(
            name=name,
            recipe=recipe,
            origin=origin,
            # The name is part of the key, or two names for the same settings would race for one folder.
            folder=folder / f"trials/{fingerprint(name, origin)}",
            corpus=corpus,
            concepts=concepts,
            shared_work=None if work_key is None else folder / _WORK / work_key,
            tests=tests,
            branches=config.evaluate.branches or EvaluateOptions.branches,
        )
        trials.append(trial)
    return trials


def _choose_recipes(
    config: SweepConfig, points: Sequence[Variant], corpus: Corpus, folder: Location
) -> list[tuple[str, Recipe]]:
    """Each point's name and recipe, once for each seed."""
    fetch = cache(partial(_fetch_model, folder / _WORK))
    recipes = []
    for point in points:
        for seed in config.seeds:
            choice = choose_recipe(str(point.recipe), point.settings | {"seed": seed}, corpus, fetch)
            recipes.append((point.name, choice.recipe))
    return recipes


def _open_tests(config: SweepConfig, corpus: Corpus) -> TestSet:
    section = config.evaluate
    if not (section.inputs or section.labels or len(corpus.labelled("test"))):
        raise InputError(
            f"{corpus.folder} has no labelled test papers. Give inputs or labels in the [evaluate] section."
        )
    options = ReadOptions.of(section.format, section.encoding, section.fields)
    return TestSet.open(as_paths(section.inputs or corpus.folder), section.labels, options)


def _fetch_model(work: Location, uri: str) -> Location:
    """A model that settings name by MLflow URI, in a place that workers can reach and a rerun names alike."""
    fetched = fetch_model(uri)
    copy = work / check_model(fetched)["fingerprint"]
    fetched.copy_to(copy)
    return copy


def _concepts_folder(config: SweepConfig, corpus: Corpus, folder: Location) -> Location:
    if isinstance(config.concepts, str):
        return Location.of(config.concepts)
    mine_concepts(corpus.folder, out=folder / "concepts", settings=config.concepts, reuse=True)
    return folder / "concepts"


def _count(summaries: Sequence[TrialSummary]) -> TrialCounts:
    statuses = Counter(summary["status"] for summary in summaries)
    return TrialCounts(done=statuses["done"], up_to_date=statuses["up_to_date"], failed=statuses["failed"])
