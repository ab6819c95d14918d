"""Write an index in a form that a catalogue loads."""

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer, counted
from hmltc.core.errors import UsageError

if TYPE_CHECKING:
    from hmltc.commands.export import ExportResult
    from hmltc.exporters.heading_counts import HeadingCounts

_PASSED_OVER = {
    "unfamiliar": "No topics for {papers} that the model cannot judge. Review them, or add --include-unfamiliar.",
    "not_accepted": "No topics for {papers} not accepted. Review them.",
    "withheld": "Withheld: {papers} whose record the model could not read. The catalogue keeps their earlier topics.",
    "missing": "No record for {papers}, still due.",
    "left_out": "Left out: {number}. The warnings above say why.",
    "already_indexed": "Left alone: {records} that people have indexed.",
    "deleted": "Passed over: {records} marked as deleted.",
    "superseded": "Passed over: {records} for which a later one has the same key.",
}


def run(arguments: dict[str, Any], out: Printer) -> "ExportResult":
    if arguments["out"] == "-":
        if not out.has_stdout:
            raise UsageError("--json and --out - both need standard output. Give one.")
        arguments["out"] = sys.stdout.buffer
    return hmltc.export(**arguments)


def show(result: "ExportResult", out: Printer) -> None:
    if result["out"] == "-":  # The export itself has taken standard output.
        out = Printer(sys.stderr)
    versions = " and ".join(
        f"version {index['version']}" + ("" if index["since"] is None else f" (--since {index['since']})")
        for index in result["indexes"]
    )
    if records := result.get("records"):
        what = f"{counted(records['written'], 'record')} ({records['changed']:,} changed) with the subjects"
    else:
        what = papers_and_removals(result["papers"], result["removed"])
    files = f" ({counted(len(result['files']), 'file')})" if result["files"] else ""
    out.line(f"Exported {what} of {versions}: {result['out']}{files}")
    is_snapshot = result["since"] is None and not records
    out.line(
        f"It holds {counted(result['headings_added'] or 0, 'heading')}." if is_snapshot else headings(result)
    )
    if records and result["since"] is not None and records["written"] > records["changed"]:
        out.line(
            "The unchanged records are of papers that changed. They are sent in case the catalogue's differ."
        )
    for line in passed_over({**result, **(records or {})}):
        out.line(line)
    if result["covers_unloaded"]:
        out.line(
            "The last export still lay there, so this one holds its changes too. Remove it once it is loaded."
        )


def papers_and_removals(papers: int, removed: int) -> str:
    return counted(papers, "paper") + (f" and {counted(removed, 'removal')}" if removed else "")


def headings(counts: "HeadingCounts") -> str:
    added = counts["headings_added"]
    removed = counts["headings_removed"]
    if added is None or removed is None:
        return "The headings are not counted, since the index has cleared the version to compare with."
    return f"{counted(added, 'heading')} added and {removed:,} removed."


def passed_over(counts: Mapping[str, Any]) -> Iterator[str]:
    for name, sentence in _PASSED_OVER.items():
        if count := counts.get(name):
            yield sentence.format(
                number=f"{count:,}", papers=counted(count, "paper"), records=counted(count, "record")
            )
