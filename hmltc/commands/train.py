"""`hmltc train`."""

import logging
import os
from contextlib import nullcontext
from functools import cache
from typing import Any, NotRequired, TypedDict, cast

from hmltc.commands.options.command import command
from hmltc.commands.options.train import TrainOptions
from hmltc.commands.training.budget import check_cost
from hmltc.commands.training.choice import choose_recipe
from hmltc.commands.training.fitting import ModelOrigin, fit_model, model_origin
from hmltc.commands.training.runners import RunnerFactory, choose_runner, spark_preprocessor
from hmltc.core.folders import ModelManifest, StagingFolder, check_output, current_manifest, staging
from hmltc.core.storage import Location, PathLike
from hmltc.data.corpus import Corpus
from hmltc.engines.ray.cluster import is_remote, standing_by
from hmltc.models.base import Recipe, Training
from hmltc.models.plan import FitResult
from hmltc.tracking.recorder import as_params
from hmltc.tracking.runs import Run, short_name, tracked

log = logging.getLogger(__name__)


class TrainCounts(TypedDict):
    train: int  # the labelled papers that the model learned from
    dev: int  # the papers that calibrated it and set its thresholds
    topics: int  # those that it can give
    fits: int
    fits_reused: int  # left by an earlier run that was cut short


class TrainResult(TypedDict):
    """What `train` made."""

    out: str
    recipe: str
    reason: str  # why `auto` chose the recipe; empty if the caller did
    fingerprint: str
    megabytes: float
    calibrated: bool
    counts: TrainCounts
    untrained_topics: list[str]  # the ids of topics that it never gives: the first 5,000 at most
    untrained_count: int  # how many there are in all
    dev: dict[str, float]  # the headline figures on the dev papers; empty if there are none
    details: dict[str, Any]  # the recipe's own
    seconds: float
    run_id: NotRequired[str | None]  # in MLflow; absent if nothing was trained
    up_to_date: NotRequired[bool]  # present if `reuse` left the model as it was


@command(TrainOptions)
def train(options: TrainOptions) -> TrainResult:
    """Fit a model on a corpus, on Ray Train or in this process.

    A run that was cut short resumes: the fits that it finished are not done again. A recipe that will need
    an hour or more logs a warning before it starts.

    Args:
        The fields of `TrainOptions`.

    Returns:
        The model's fingerprint, its recipe, counts, and its figures on the dev split.

    Raises:
        UsageError: An argument or a setting is wrong.
        InputError: The corpus, or a file that a setting names, cannot be used.
        BusyError: Another run is writing `out`.
        ClusterError: There is too little memory, or Ray cannot give the workers that were asked for.

    Example:
        >>> result = hmltc.train("corpus", out="model", recipe="fast", settings={"width": 256})
        >>> print(result["dev"]["micro_f1"])
    """
    make_runner = choose_runner(
        options.local,
        options.workers,
        options.cpus_per_worker,
        options.gpus_per_worker,
        options.ignore_memory,
    )
    folder = Location.of(options.out)
    opened = Corpus.open(options.corpus)
    choice = choose_recipe(os.fspath(options.recipe), options.settings or {}, opened)
    check_output(folder, "model")
    origin = model_origin(choice.recipe, opened, options.concepts)
    if options.reuse and (manifest := current_manifest(folder, "model", origin)):
        result = _summary(folder, manifest, opened, choice.reason)
        result["up_to_date"] = True
        return result

    if choice.reason:
        log.info("Recipe %s, since %s.", choice.recipe.name, choice.reason)
    may_have_more_memory = options.ignore_memory or (not options.local and is_remote())
    check_cost(
        choice.recipe, opened, has_concepts=options.concepts is not None, ignore_memory=may_have_more_memory
    )
    corpus_name = short_name(opened.folder)
    about = " ".join([choice.recipe.name, *_changed_settings(choice.recipe), "on", corpus_name])
    with tracked("train", {**origin, "local": options.local, "out": folder}, about) as run:
        run.log_dataset(corpus_name, opened.fingerprint, "training", len(opened.papers(*opened.open_splits)))
        with staging(folder, "model") as model, nullcontext() if options.local else standing_by():
            manifest = _fit(choice.recipe, opened, options.concepts, origin, model, run, make_runner)
        _log_model(run, folder, manifest)
    result = _summary(folder, manifest, opened, choice.reason)
    result["run_id"] = run.id
    return result


def is_up_to_date(options: TrainOptions) -> bool:
    """Whether `out` holds the model that these options would give."""
    corpus = Corpus.open(options.corpus)
    recipe = choose_recipe(os.fspath(options.recipe), options.settings or {}, corpus).recipe
    origin = model_origin(recipe, corpus, options.concepts)
    return current_manifest(Location.of(options.out), "model", origin) is not None


def _changed_settings(recipe: Recipe) -> list[str]:
    changed = recipe.model_dump(mode="json", exclude_defaults=True)
    return [f"{key}={value}" for key, value in as_params(changed).items()]


def _fit(
    recipe: Recipe,
    corpus: Corpus,
    concepts: "PathLike | None",
    origin: ModelOrigin,
    model: StagingFolder,
    run: Run,
    make_runner: RunnerFactory,
) -> ModelManifest:
    fits: list[FitResult] = []

    def on_result(fit: FitResult) -> None:
        fits.append(fit)
        settings = {"recipe": recipe.name, "fit": fit.name, "key": fit.folder.name, "reused": fit.reused}
        run.log_child(fit.name, settings, {**fit.metrics, "seconds": fit.seconds})

    @cache
    def concepts_folder() -> Location:
        if concepts is not None:
            return Location.of(concepts)
        from hmltc.commands.concepts import mine_concepts

        mine_concepts(corpus.folder, out=model.work / "concepts", reuse=True)
        return model.work / "concepts"

    if concepts is not None and not recipe.needs_concepts:
        log.info("With these settings, %s does not read the concepts.", recipe.name)
    runner = make_runner(model.work / "fits", on_result)
    job = Training(corpus, runner, model.work, concepts_folder, spark_preprocessor)
    return fit_model(recipe, job, origin, model, fits)


def _log_model(run: Run, folder: Location, manifest: ModelManifest) -> None:
    run.log_settings({"fingerprint": manifest["fingerprint"]})
    metrics = {
        "counts": manifest["counts"],
        "dev": manifest["dev"],
        "details": manifest["details"],
        "seconds": manifest["seconds"],
        "papers_per_second": manifest["counts"]["train"] / max(manifest["seconds"], 0.01),
        "model_megabytes": _megabytes(manifest),
    }
    run.log_metrics(metrics)
    run.log_model(folder)


def _summary(folder: Location, manifest: ModelManifest, corpus: Corpus, reason: str) -> TrainResult:
    return TrainResult(
        out=str(folder),
        recipe=manifest["recipe"],
        reason=reason,
        fingerprint=manifest["fingerprint"],
        megabytes=round(_megabytes(manifest), 1),
        calibrated=manifest["calibrated"],
        counts=cast(TrainCounts, manifest["counts"]),
        untrained_topics=manifest["untrained_topics"],
        untrained_count=len(corpus.taxonomy) - manifest["counts"]["topics"],
        dev=manifest["dev"],
        details=manifest["details"],
        seconds=manifest["seconds"],
    )


def _megabytes(manifest: ModelManifest) -> float:
    return sum(manifest["files"].values()) / 1e6
