"""The options of the commands that describe an index."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Options
from hmltc.commands.options.shared import IndexPath, InputPaths, ReadingOptions


@dataclass(frozen=True)
class ThemesOptions(ReadingOptions):
    index: IndexPath
    inputs: InputPaths
    _: KW_ONLY
    limit: Annotated[int, Option("the most themes to list", "N", minimum=1)] = 10
    sample: Annotated[int, Option("how many papers to look at", "N", minimum=100)] = 30_000


@dataclass(frozen=True)
class ReportOptions(Options):
    index: IndexPath
    _: KW_ONLY
    out: Annotated[
        OnePath, Option("the page, which works offline; it may replace only an earlier report", "FILE.html")
    ]
