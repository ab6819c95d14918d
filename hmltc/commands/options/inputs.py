"""The options of the commands that look at papers, or make a corpus of them."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Paths, PathsOrTables
from hmltc.commands.options.shared import (
    MAX_REJECTS,
    ConceptScheme,
    InputPaths,
    InputPathsOrTables,
    LabelOptions,
    Language,
    MaxRejects,
    MergeNames,
    ReadingOptions,
    Reuse,
)

_SPLIT = "with neither dev nor test, the inputs are split 80:10:10"


@dataclass(frozen=True)
class InspectOptions(ReadingOptions):
    inputs: InputPaths


@dataclass(frozen=True)
class PrepareOptions(LabelOptions):
    inputs: InputPathsOrTables
    _: KW_ONLY
    taxonomy: Annotated[OnePath, Option("the topics, such as SKOS, a table or a list of paths", "FILE")]
    out: Annotated[OnePath, Option("the folder to write", "CORPUS")]
    dev: Annotated[
        PathsOrTables | None,
        Option("the dev split, which makes the inputs the training split", "FILE", _SPLIT),
    ] = None
    test: Annotated[PathsOrTables | None, Option("the test split, likewise", "FILE", _SPLIT)] = None
    corrections: Annotated[
        Paths | None,
        Option(
            "labels for some papers, in place of their own: a table, or an index with its decisions",
            "FILE|INDEX",
        ),
    ] = None
    language: Language = None
    concept_scheme: ConceptScheme = None
    merge_names: MergeNames = False
    max_rejects: MaxRejects = MAX_REJECTS
    reuse: Reuse = False
    despite_corrections: Annotated[
        bool,
        Option("with `reuse`, leave `out` as it is though the corrections have changed", python_only=True),
    ] = False
