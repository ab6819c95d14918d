"""`hmltc run`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hmltc.errors import UsageError
from hmltc.files.source import find_files
from hmltc.reports.page import report_file
from hmltc.steps.arguments import as_paths
from hmltc.steps.classify import classify
from hmltc.steps.concepts import mine_concepts
from hmltc.steps.config import Flow, read_config
from hmltc.steps.evaluate import evaluate
from hmltc.steps.export import export
from hmltc.steps.prepare import prepare
from hmltc.steps.recipes import check_recipe
from hmltc.steps.train import train
from hmltc.storage import Location, PathLike

OnStep = Callable[[str, dict[str, Any]], None]


def run(
    config: PathLike, *, settings: Mapping[str, Any] | None = None, on_step: OnStep | None = None
) -> dict[str, Any]:
    """Run the flow that a TOML file describes, skipping steps that are up to date. Gives each step's result."""
    file = Location.of(config)
    flow = Flow.parse(read_config(file, settings or {}), str(file))
    _check(flow)
    results: dict[str, Any] = {}
    for name, result in _steps(flow):
        results[name] = [*results.get(name, []), result] if name == "export" else result
        if on_step:
            on_step(name, result)
    return results


def _check(flow: Flow) -> None:
    """Find the faults of later steps before the first one starts."""
    check_recipe(flow.train.recipe, flow.train.settings)
    if flow.export and not flow.classify:
        raise UsageError("An export needs an index. Add a [classify] section.")
    if flow.classify:
        find_files(as_paths(flow.classify.inputs))
    if flow.evaluate and flow.evaluate.labels:
        find_files([flow.evaluate.labels])
    if flow.evaluate and flow.evaluate.report is not None:
        report_file(_within(Location.of(flow.out), flow.evaluate.report))


def _steps(flow: Flow) -> Iterator[tuple[str, dict[str, Any]]]:
    folder = Location.of(flow.out)
    corpus, model, index = folder / "corpus", folder / "model", folder / "index"
    yield "prepare", prepare(**flow.prepare.arguments(), out=corpus, reuse=True)
    concepts = folder / "concepts" if flow.concepts is not None else None
    if concepts:
        yield "concepts", mine_concepts(corpus, out=concepts, settings=flow.concepts, reuse=True)
    yield "train", train(corpus, **flow.train.arguments(), concepts=concepts, out=model, reuse=True)
    if flow.evaluate:
        arguments = flow.evaluate.arguments()
        if "report" in arguments:
            arguments["report"] = _within(folder, arguments["report"])
        yield "evaluate", evaluate(model, arguments.pop("inputs", corpus), **arguments)
    if flow.classify:
        yield "classify", classify(model, **flow.classify.arguments(), out=index, reuse=True)
    for section in flow.export:
        arguments = section.arguments()
        yield "export", export(index, out=_within(folder, arguments.pop("out")), **arguments)


def _within(folder: Location, path: str) -> Location:
    return Location.of(path) if path.startswith(("/", "~")) or "://" in path else folder / path
