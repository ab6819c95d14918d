"""Running the trials that are not done yet, side by side, and logging each as it ends."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NotRequired, TypedDict

from hmltc.commands.sweeps.trial import Trial
from hmltc.commands.training.runners import RunnerFactory, spark_preprocessor
from hmltc.core.errors import InputError
from hmltc.core.folders import MANIFEST
from hmltc.core.storage import Location
from hmltc.models.base import Training
from hmltc.models.plan import FitResult, LocalRunner
from hmltc.scoring.evaluation.results import RESULTS, results_to_json
from hmltc.tracking.runs import Run

log = logging.getLogger(__name__)

TrialStatus = Literal["done", "up_to_date", "failed"]


class TrialSummary(TypedDict):
    name: str
    seed: int
    status: TrialStatus
    model: NotRequired[str]  # its folder, unless the trial failed
    metrics: NotRequired[Mapping[str, float]]
    error: NotRequired[str]  # if it failed


def run_trials(
    trials: Sequence[Trial], make_runner: RunnerFactory, work: Location, run: Run
) -> list[TrialSummary]:
    summaries: dict[str, TrialSummary] = {}
    waiting: dict[str, Trial] = {}
    for trial in trials:
        if trial.result():
            summaries[trial.title] = _log_trial(run, trial, "up_to_date")
        else:
            waiting[trial.title] = trial
    for trial in waiting.values():
        trial.failure_file.delete()
        _preprocess(trial)

    def on_result(fit: FitResult) -> None:
        summaries[fit.name] = _log_trial(run, waiting[fit.name], "done")

    if waiting:
        plan_folder = work / "plan"
        plan_folder.delete()  # A failed trial is a finished fit, and would not be tried again.
        runner = make_runner(plan_folder, on_result)
        runner([trial.as_fit() for trial in waiting.values()])
    return [summaries[trial.title] for trial in trials]


def _preprocess(trial: Trial) -> None:
    """Run the recipe's Spark jobs here. Their results are keyed by content, so the trial finds them done."""
    work = trial.shared_work
    if work is None or (trial.model / MANIFEST).exists():
        return
    job = Training(trial.corpus, LocalRunner(work), work, trial.concepts_folder, spark_preprocessor)
    with suppress(InputError):  # The trial will meet it again, and fail alone.
        trial.recipe.preprocess(job)


def _log_trial(run: Run, trial: Trial, status_if_finished: TrialStatus) -> TrialSummary:
    settings = {**trial.origin, "variant": trial.name, "out": trial.model}
    result = trial.result()
    if result is None:
        failure = trial.failure_file.read_bytes().decode()
        error = failure.partition("\n\n")[0]
        run.log_child(trial.title, settings, {}, "trial", {"failure.json": {"error": failure}}, error)
        log.warning("The trial %s failed: %s (See %s.)", trial.title, error, trial.failure_file)
        return TrialSummary(name=trial.name, seed=trial.recipe.seed, status="failed", error=error)
    files = {RESULTS: results_to_json([result])}
    run.log_child(trial.title, settings | {"test_data": result.test_data}, result.metrics, "trial", files)
    return TrialSummary(
        name=trial.name,
        seed=trial.recipe.seed,
        status=status_if_finished,
        model=str(trial.model),
        metrics=result.metrics,
    )
