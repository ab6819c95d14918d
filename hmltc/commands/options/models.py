"""The options of the commands that train, measure and try models."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from hmltc.commands.options.base import OnePath, Option, Options, Paths, faults_of
from hmltc.commands.options.shared import CorpusPath, LabelledPaths, LabelOptions, ModelPath, Reuse
from hmltc.core.limits import RANKING_LENGTH


@dataclass(frozen=True)
class TrainOptions(Options):
    corpus: CorpusPath
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder to write", "MODEL")]
    recipe: Annotated[
        str | os.PathLike[str],
        Option("a recipe such as fast, wide, weak, scihtc or hiercon, or a TOML file", "NAME|FILE"),
    ] = "auto"
    settings: Annotated[
        Mapping[str, Any] | None,
        Option(
            "changes to the recipe's settings; a dotted key reaches into a section", "KEY=VALUE", flag="--set"
        ),
    ] = None
    concepts: Annotated[
        OnePath | None, Option("a folder of mined concepts", "CONCEPTS", "mined if needed")
    ] = None
    local: Annotated[bool, Option("train in this process, without Ray")] = False
    workers: Annotated[int | None, Option("Ray workers", "N", "as many as can be kept busy", minimum=1)] = (
        None
    )
    cpus_per_worker: Annotated[
        int | None, Option("each worker's cores", "N", "all, shared out", minimum=1)
    ] = None
    gpus_per_worker: Annotated[
        float | None,
        Option(
            "each worker's share of a GPU",
            "SHARE",
            unset="GPUs are used if there are any",
            minimum=0,
            maximum=1,
            advice="A worker uses one GPU at most.",
        ),
    ] = None
    ignore_memory: Annotated[
        bool, Option("go on even if the recipe expects to need more memory than this machine has")
    ] = False
    reuse: Reuse = False

    def other_faults(self) -> Iterator[str]:
        from hmltc.commands.training.choice import AUTO, check_recipe
        from hmltc.commands.training.runners import choose_runner

        yield from faults_of(
            choose_runner, self.local, self.workers, self.cpus_per_worker, self.gpus_per_worker
        )
        if self.recipe != AUTO:  # Otherwise the corpus decides which settings are valid.
            yield from faults_of(check_recipe, os.fspath(self.recipe), self.settings or {})


@dataclass(frozen=True)
class EvaluateOptions(LabelOptions):
    model: ModelPath
    inputs: LabelledPaths
    _: KW_ONLY
    report: Annotated[
        OnePath | None, Option("also write a web page of charts, which works offline", "FILE.html")
    ] = None


@dataclass(frozen=True)
class SuggestOptions(Options):
    model: ModelPath
    text: Annotated[str, Option("a title, an abstract, or both with the title on the first line", "TEXT|-")]
    _: KW_ONLY
    explain: Annotated[bool, Option("add what speaks for each topic")] = False
    limit: Annotated[int, Option("the length of the ranking", "N", minimum=1)] = RANKING_LENGTH


@dataclass(frozen=True)
class CompareOptions(LabelOptions):
    sources: Annotated[Paths, Option("sweeps' folders, MLflow runs' ids, or models", "SOURCE")]
    _: KW_ONLY
    on: Annotated[
        Paths | None, Option("a corpus or labelled files, to score models on", "INPUT", takes_several=True)
    ] = None
    baseline: Annotated[str | None, Option("the row to test the others against", "NAME", "the first")] = None
    topics: Annotated[int, Option("how many topics' gains and losses to list", "N", minimum=0)] = 5


@dataclass(frozen=True)
class PromoteOptions(LabelOptions):
    model: ModelPath
    inputs: LabelledPaths
    _: KW_ONLY
    name: Annotated[str, Option("the registered model, as in models:/NAME@champion", "NAME")]
    alpha: Annotated[float, Option("the highest p-value that is a win", "P", minimum=0, maximum=1)] = 0.05
    large_topic: Annotated[int, Option("test papers that make a topic large", "N", minimum=1)] = 30
    max_drop: Annotated[
        float, Option("the most F1 that a large topic may lose", "F1", minimum=0, maximum=1)
    ] = 0.2
