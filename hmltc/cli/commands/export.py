"""Write an index in a form that a catalogue loads."""

import sys
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer, counted
from hmltc.core.errors import UsageError

if TYPE_CHECKING:
    from hmltc.commands.export import ExportResult


def run(arguments: dict[str, Any], out: Printer) -> "ExportResult":
    if arguments["out"] == "-":
        if not out.has_stdout:
            raise UsageError("--json and --out - both need standard output. Give one.")
        arguments["out"] = sys.stdout.buffer
    return hmltc.export(**arguments)


def show(result: "ExportResult", out: Printer) -> None:
    removed = f" and {counted(result['removed'], 'removal')}" if result["removed"] else ""
    since = "" if result["since"] is None else f" (--since {result['since']})"
    files = f" ({counted(len(result['files']), 'file')})" if result["files"] else ""
    if result["out"] == "-":  # The export itself has taken standard output.
        out = Printer(sys.stderr)
    out.line(
        f"Exported {counted(result['papers'], 'paper')}{removed} of version {result['version']}{since}: "
        f"{result['out']}{files}"
    )
