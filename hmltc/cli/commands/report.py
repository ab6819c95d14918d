"""Write a web page on an index: the collection by topic, and what moved."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.report import ReportResult


def show(result: "ReportResult", out: Printer) -> None:
    out.line(
        f"Reported on {counted(result['papers'], 'paper')} of version {result['version']}: {result['out']}"
    )
