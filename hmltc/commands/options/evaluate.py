"""The options of the commands that measure and try models."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Options, Paths
from hmltc.commands.options.shared import LabelledPaths, LabelOptions, ModelPath
from hmltc.core.limits import RANKING_LENGTH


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
