"""`hmltc compare`."""

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import CompareOptions
from hmltc.commands.sweeps.sources import KeyedResult, name_results, open_source, score_models
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.scoring.evaluation.comparison import CompareResult, side_by_side
from hmltc.scoring.evaluation.testset import TestSet


@command(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Set sweeps, MLflow runs and models side by side, and test each against a baseline.

    Args:
        The fields of `CompareOptions`.

    Returns:
        A row for each model or setting, with each metric's mean over seeds, its difference from the
        baseline and a p-value. `warnings` say which figures cannot fairly be compared.

    Raises:
        InputError: A source has no results or cannot be read, or no labelled paper is left to score.
        UsageError: Models are given without `on`, or no row is called `baseline`.
        ClusterError: A run is named, and MLflow cannot be reached.

    Example:
        >>> comparison = hmltc.compare(["old-model", "new-model"], on="corpus")
        >>> comparison["rows"][1]["metrics"]["micro_f1"]["difference"]
    """
    opened = [(str(source), open_source(source)) for source in as_paths(options.sources)]
    models = [(name, found) for name, found in opened if isinstance(found, Location)]
    if bool(models) != bool(options.on) or (options.labels and not options.on):
        raise UsageError("Models need labelled papers, given with --on. Sweeps and runs bring their figures.")
    scored: dict[str, KeyedResult] = {}
    if models:
        tests = TestSet.open(as_paths(options.on), options.labels, options.reading)
        scored = score_models(dict(models), tests, options.branches)
    found = [(name, [scored[name]] if isinstance(one, Location) else one) for name, one in opened]
    return side_by_side(name_results(found), options.baseline, options.topics)
