"""Write a web page on an index: the collection by topic, and what moved."""

from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.options import add_options
from hmltc.cli.terminal import Printer, counted
from hmltc.commands.options.index import ReportOptions

if TYPE_CHECKING:
    from hmltc.commands.report import ReportResult


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, ReportOptions)


def run(arguments: dict[str, Any], out: Printer) -> "ReportResult":
    return hmltc.report(**arguments)


def show(result: "ReportResult", out: Printer) -> None:
    out.line(
        f"Reported on {counted(result['papers'], 'paper')} of version {result['version']}: {result['out']}"
    )
