"""The options of the commands that look at inputs, or make a corpus of them."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from hmltc.commands.options.base import OnePath, Option, Options, PathsOrTables, faults_of
from hmltc.commands.options.shared import (
    MAX_REJECTS,
    CorpusPath,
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
class TaxonomyOptions(Options):
    file: Annotated[OnePath, Option("a taxonomy, or a corpus, model or index", "FILE")]
    _: KW_ONLY
    diff: Annotated[
        OnePath | None, Option("a newer version: list what was added, removed, renamed and moved", "NEWER")
    ] = None
    language: Language = None
    under: Annotated[
        str | None, Option("show the tree below this id, name or path", "TOPIC", unset="the whole tree")
    ] = None
    merge_names: MergeNames = False

    def other_faults(self) -> Iterator[str]:
        if self.diff and self.under:
            yield "under chooses a part of the tree, and diff shows no tree. Give one of them."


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
        OnePath | None,
        Option(
            "labels for some papers, in place of their own: a table, or an index with its decisions",
            "FILE|INDEX",
        ),
    ] = None
    language: Language = None
    merge_names: MergeNames = False
    max_rejects: MaxRejects = MAX_REJECTS
    reuse: Reuse = False


@dataclass(frozen=True)
class ConceptsOptions(Options):
    corpus: CorpusPath
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder to write", "CONCEPTS")]
    settings: Annotated[
        Mapping[str, Any] | None,
        Option("changes to settings such as min_papers or max_concepts", "KEY=VALUE", flag="--set"),
    ] = None
    reuse: Reuse = False

    def other_faults(self) -> Iterator[str]:
        from hmltc.features.concepts.settings import ConceptSettings

        yield from faults_of(ConceptSettings.parse, self.settings or {}, "concepts")
