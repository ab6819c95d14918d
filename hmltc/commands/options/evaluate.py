"""The options of the commands that measure and try models."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Options, Paths
from hmltc.commands.options.shared import LabelledPaths, LabelOptions, ModelPath
from hmltc.core.limits import FLOOR, RANKING_LENGTH

_RECORD = "the rest of the paper's record"

Precision = Annotated[
    float | None,
    Option(
        "choose subjects and accept papers so that at least this share of the accepted papers' subjects is right",
        "P",
        minimum=0.01,
        maximum=1,
        advice="It is a share: for nine in ten, give 0.9.",
    ),
]
Recall = Annotated[
    float | None,
    Option(
        "with --precision, accept a paper only if it is expected to get this share of its subjects",
        "R",
        unset="0",
        minimum=0,
        maximum=1,
        advice="It is a share: for half, give 0.5.",
    ),
]


@dataclass(frozen=True)
class EvaluateOptions(LabelOptions):
    model: ModelPath
    inputs: LabelledPaths
    _: KW_ONLY
    threshold: Annotated[
        float | None,
        Option("one threshold for every topic", "T", "the model's own", minimum=FLOOR, maximum=1),
    ] = None
    precision: Precision = None
    recall: Recall = None
    report: Annotated[
        OnePath | None, Option("also write a web page of charts, which works offline", "FILE.html")
    ] = None


@dataclass(frozen=True)
class SuggestOptions(Options):
    model: ModelPath
    text: Annotated[
        OnePath,
        Option(
            "a title, an abstract, or both with the title on the first line; or an article as a PDF or XML file",
            "TEXT|FILE|-",
        ),
    ]
    _: KW_ONLY
    explain: Annotated[bool, Option("add what speaks for each topic")] = False
    limit: Annotated[int, Option("the length of the ranking", "N", minimum=1)] = RANKING_LENGTH
    precision: Precision = None
    recall: Recall = None
    keywords: Annotated[str | Sequence[str], Option("its keywords", "WORDS", group=_RECORD)] = ()
    authors: Annotated[
        str | Sequence[str], Option("its authors' names or identifiers", "NAME", group=_RECORD)
    ] = ()
    venue: Annotated[str | None, Option("its journal, conference or series", "NAME", group=_RECORD)] = None
    publisher: Annotated[str | None, Option("its publisher", "NAME", group=_RECORD)] = None
    year: Annotated[int | None, Option("its year of publication", "YEAR", group=_RECORD)] = None
    classes: Annotated[
        str | Sequence[str],
        Option("class numbers that it has, such as ddc:511.5", "SCHEME:NUMBER", group=_RECORD),
    ] = ()
    body: Annotated[str | None, Option("its full text", "TEXT", group=_RECORD)] = None


@dataclass(frozen=True)
class CompareOptions(LabelOptions):
    sources: Annotated[Paths, Option("sweeps' folders, MLflow runs' ids, or models", "SOURCE")]
    _: KW_ONLY
    on: Annotated[
        Paths | None, Option("a corpus or labelled files, to score models on", "INPUT", takes_several=True)
    ] = None
    baseline: Annotated[str | None, Option("the row to test the others against", "NAME", "the first")] = None
    topics: Annotated[int, Option("how many topics' gains and losses to list", "N", minimum=0)] = 5
