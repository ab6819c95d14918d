"""A flow's steps, each with its options, checked before the first one starts."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hmltc.commands.flow_config import Flow
from hmltc.commands.options.base import Options, as_inputs, as_paths, faults_of, is_table, refuse
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.options.evaluate import EvaluateOptions
from hmltc.commands.options.export import ExportCommandOptions
from hmltc.commands.options.inputs import PrepareOptions
from hmltc.commands.options.train import ConceptsOptions, TrainOptions
from hmltc.commands.training.choice import AUTO, check_recipe
from hmltc.core.errors import UsageError
from hmltc.core.folders import MANIFEST, kind_of
from hmltc.core.storage import Location
from hmltc.core.uris import is_uri
from hmltc.data.readers.formats import find_changes, find_label_tables, find_sources
from hmltc.data.taxonomy import Taxonomy
from hmltc.exporters.formats import find_exporter
from hmltc.index.correction_tables import find_correction_tables
from hmltc.web.reports.page import report_file


@dataclass(frozen=True)
class FlowStep:
    name: str  # of its section
    options: Options


def plan_flow(flow: Flow) -> list[FlowStep]:
    """The steps in order. The faults of all their options are reported together."""
    if flow.export and not flow.classify:
        raise UsageError("An export needs an index. Add a [classify] section.")
    steps = list(_steps(flow))
    refuse([f"[{step.name}] {fault}" for step in steps for fault in _faults(step.options)])
    for step in steps:
        if isinstance(step.options, EvaluateOptions):
            _check_test_files(step.options, Location.of(flow.out) / "corpus")
        elif isinstance(step.options, ClassifyOptions):
            _check_collection(step.options)
    return steps


def _steps(flow: Flow) -> Iterator[FlowStep]:
    folder = Location.of(flow.out)
    corpus = folder / "corpus"
    model = folder / "model"
    index = folder / "index"
    yield FlowStep("prepare", PrepareOptions(**_prepare_arguments(flow, index), out=corpus, reuse=True))
    concepts = None
    if flow.concepts is not None:
        concepts = folder / "concepts"
        yield FlowStep("concepts", ConceptsOptions(corpus, out=concepts, settings=flow.concepts, reuse=True))
    yield FlowStep(
        "train", TrainOptions(corpus, **flow.train.arguments(), concepts=concepts, out=model, reuse=True)
    )
    if flow.evaluate:
        arguments = {"inputs": corpus} | flow.evaluate.arguments()
        if flow.evaluate.report is not None:
            arguments["report"] = _within(folder, flow.evaluate.report)
        yield FlowStep("evaluate", EvaluateOptions(model, **arguments))
    if flow.classify:
        # The file states the settings in full, so one that was deleted from it must not live on in the index.
        arguments = flow.classify.arguments() | {"out": index, "reuse": True, "remember": False}
        yield FlowStep("classify", ClassifyOptions(model, **arguments))
    for section in flow.export:
        arguments = section.arguments() | {"out": _within(folder, section.out)}
        yield FlowStep("export", ExportCommandOptions(index, **arguments))


def _prepare_arguments(flow: Flow, index: Location) -> dict[str, Any]:
    """A model learns from all the corrections that its index has, or is about to get."""
    arguments = flow.prepare.arguments()
    if flow.classify is None or flow.prepare.corrections == []:
        return arguments
    corrections = [Location.of(path) for path in as_paths(flow.prepare.corrections)]
    names_an_index = any(kind_of(path) == "index" for path in corrections)
    if (index / MANIFEST).exists() and not names_an_index:
        corrections.append(index)
    corrections += [Location.of(path) for path in as_paths(flow.classify.corrections)]
    return arguments | {
        "corrections": list(dict.fromkeys(corrections)),
        "despite_corrections": bool(flow.classify.delta),  # A delta cannot take a new model.
    }


def _within(folder: Location, path: str) -> Location:
    return Location.of(path) if path.startswith(("/", "~")) or is_uri(path) else folder / path


def _faults(options: Options) -> Iterator[str]:
    """Also those that the step itself finds only once it has its input, which would be late in a flow."""
    faults = options.faults()
    yield from faults
    if isinstance(options, TrainOptions) and os.fspath(options.recipe) == AUTO:
        yield from faults_of(check_recipe, AUTO, options.settings or {})
    elif isinstance(options, ExportCommandOptions) and not faults:
        yield from faults_of(find_exporter(options.to).names, options.field_names or {})


def _check_test_files(options: EvaluateOptions, own_corpus: Location) -> None:
    find_label_tables(options.labels)
    inputs = map(Location.of, as_paths(options.inputs))
    files = [path for path in inputs if path != own_corpus and not kind_of(path)]
    if files:
        find_sources(files, options.reading)
    if options.report is not None:
        report_file(options.report)


def _check_collection(options: ClassifyOptions) -> None:
    find = find_changes if options.delta else find_sources
    if files := [given for given in as_inputs(options.inputs) if not is_table(given)]:
        find(files, options.reading)
    find_correction_tables(options.corrections)
    if options.taxonomy:
        Taxonomy.load(options.taxonomy, options.language, options.concept_scheme)
