"""Show how inputs would be read: format, field mapping and counts."""

import json
from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer, counted
from hmltc.core.errors import UsageError

if TYPE_CHECKING:
    from hmltc.commands.inspect import InspectedFile, InspectResult, RecordCounts


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--records", action="store_true", help="print the papers as JSON Lines instead")


def run(arguments: dict[str, Any], out: Printer) -> "InspectResult | None":
    if not arguments.pop("records", False):
        return hmltc.inspect(**arguments)
    if not out.has_stdout:
        raise UsageError("Give --json or --records, not both.")
    for path in arguments.pop("inputs"):
        for papers in hmltc.stream(path, **arguments):
            if len(papers):
                out.line("\n".join(map(json.dumps, papers)))
    return None


def show(result: "InspectResult | None", out: Printer) -> None:
    if result is None:
        return
    for file in result["files"]:
        _show_file(file, out)
    counts = result["counts"]
    if len(result["files"]) > 1:
        out.line(f"In {counted(len(result['files']), 'file')}: {_outcomes(counts)}")
    findings = {
        "had no id, and got one made from the text": counts["made_id"],
        "with an id that an earlier one has": counts["duplicate"],
        "with no text": counts["no_text"],
        "with a text cut at 100,000 characters": counts["cut"],
    }
    for words, papers in findings.items():
        if papers:
            out.line(f"{counted(papers, 'paper')} {words}.")
    for note in result["notes"]:
        out.line(f"Note: {note}")


def _show_file(file: "InspectedFile", out: Printer) -> None:
    counts = file["counts"]
    layout = f" ({file['layout']})" if file["layout"] not in (None, "plain") else ""
    kind = filter(None, (file["format"] + layout, file["encoding"], file["compression"]))
    out.line(f"{file['file']}: {', '.join(kind)}")
    out.line(f"  {_outcomes(counts)}")
    filled = {
        "id": counts["papers"] - counts["made_id"],
        "title": counts["with_title"],
        "abstract": counts["with_abstract"],
        "keywords": counts["with_keywords"],
        "labels": counts["with_labels"],
    }
    rows = [(field, file["fields"].get(field, "-"), papers) for field, papers in filled.items()]
    out.table(("field", "from", "papers"), rows)
    for reject in file["rejects"]:
        out.line(f"  Rejected: {reject}")
    out.line()


def _outcomes(counts: "RecordCounts") -> str:
    outcomes = {"deleted": counts["deleted"], "rejected": counts["rejected"]}
    others = "".join(f", {records:,} {outcome}" for outcome, records in outcomes.items() if records)
    return f"{counted(counts['read'], 'record')} read: {counted(counts['papers'], 'paper')}{others}."
