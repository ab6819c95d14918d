"""`hmltc run`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NotRequired, TypedDict, cast

from hmltc.commands.classify import classify
from hmltc.commands.concepts import ConceptsResult, mine_concepts
from hmltc.commands.evaluate import EvaluateResult, evaluate
from hmltc.commands.export import ExportResult, export
from hmltc.commands.flow import FlowStep, plan_flow
from hmltc.commands.flow_config import Flow, read_config
from hmltc.commands.flow_gate import ModelGate, model_figures
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import EvaluateOptions
from hmltc.commands.options.flows import RunOptions
from hmltc.commands.options.train import TrainOptions
from hmltc.commands.prepare import PrepareResult, prepare
from hmltc.commands.train import TrainResult, is_up_to_date, train
from hmltc.core.completion import as_one_command
from hmltc.core.folders import kind_of
from hmltc.core.storage import Location
from hmltc.engines.ray.cluster import standing_by
from hmltc.index.report import ClassifyResult

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "prepare": prepare,
    "concepts": mine_concepts,
    "export": export,
}


class RunResult(TypedDict):
    """The result of each step that the flow has."""

    prepare: PrepareResult
    concepts: NotRequired[ConceptsResult]
    train: TrainResult
    evaluate: NotRequired[EvaluateResult]
    classify: NotRequired[ClassifyResult]
    export: NotRequired[list[ExportResult]]


@command(RunOptions)
def run(options: RunOptions) -> RunResult:
    """Run the flow that a TOML file describes, skipping the steps that are up to date.

    The exports' bookmarks move only when every step has succeeded, so a rerun exports the same changes. A new
    model that is clearly worse than the one in use stops the flow before it reaches the index.

    Args:
        The fields of `RunOptions`.

    Returns:
        Each step's result, under the name of its section. A step that was skipped has `up_to_date`.

    Raises:
        UsageError: The file has wrong settings. They are reported before the first step starts.
        InputError: The new model has lost more than `max_drop` of its predecessor's F1.
        HmltcError: Any of the errors of its steps.

    Example:
        >>> hmltc.run("flow.toml", settings={"train.local": True})["train"]["fingerprint"]
    """
    file = Location.of(options.config)
    flow = Flow.parse(read_config(file, options.settings or {}), str(file))
    steps = plan_flow(flow)
    gate = ModelGate.open(Location.of(flow.out), flow.max_drop)
    model = gate.model
    results: dict[str, Any] = {}
    with as_one_command(), ExitStack() as until_trained:
        if _is_first_training_on_ray(steps):
            until_trained.enter_context(standing_by())  # Ray starts while Spark prepares the papers.
        for step in steps:
            match step.options:
                case TrainOptions() as training:
                    if flow.classify and gate.record.exists() and not is_up_to_date(training):
                        model = gate.candidate
                    result: Any = train(**vars(replace(training, out=model)))
                    until_trained.close()
                case EvaluateOptions() as evaluation:
                    result = evaluate(**vars(replace(evaluation, model=model)))
                case ClassifyOptions() as night:
                    figures = model_figures(model, results.get("evaluate"))
                    gate.check(figures)
                    gate.install(model)
                    results["train"]["out"] = str(gate.model)
                    result = classify(**vars(night))
                    gate.accept(figures)
                case other:
                    result = _FUNCTIONS[step.name](**vars(other))
            if step.name == "export":
                results.setdefault("export", []).append(result)
            else:
                results[step.name] = result
            if options.on_step:
                options.on_step(step.name, result)
    return cast(RunResult, results)


def _is_first_training_on_ray(steps: Sequence[FlowStep]) -> bool:
    """A flow that has its model is most often a night's, which trains nothing."""
    [options] = [step.options for step in steps if isinstance(step.options, TrainOptions)]
    return not options.local and not kind_of(Location.of(options.out))
