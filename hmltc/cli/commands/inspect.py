"""Show how inputs would be read: format, field mapping and counts."""

import json
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

import hmltc
from hmltc.cli.reading import LONG_TEXTS
from hmltc.cli.terminal import Printer, counted
from hmltc.core.errors import UsageError

if TYPE_CHECKING:
    from hmltc.commands.inspect import InspectedFile, InspectResult

_ALWAYS_SHOWN = ("id", "title", "abstract", "keywords", "labels")
_REJECTS_SHOWN = 20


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
    files = result["files"]
    for _, alike in groupby(files, _how_read):
        _show_files(list(alike), out)
    counts = result["counts"]
    if len(set(map(_how_read, files))) > 1:
        out.line(f"In {counted(len(files), 'file')}: {_outcomes(counts)}")
    findings = {
        "had no id, and got one made from the text": counts["made_id"],
        "with an id that an earlier one has": counts["duplicate"],
        "with no text": counts["no_text"],
        LONG_TEXTS: counts["cut"],
    }
    for words, papers in findings.items():
        if papers:
            out.line(f"{counted(papers, 'paper')} {words}.")
    for note in result["notes"]:
        out.line(f"Note: {note}")


def _how_read(file: "InspectedFile") -> str:
    layout = f" ({file['layout']})" if file["layout"] not in (None, "plain") else ""
    return ", ".join(filter(None, (file["format"] + layout, file["encoding"], file["compression"])))


def _show_files(files: "list[InspectedFile]", out: Printer) -> None:
    """Files of one kind are shown together, since a folder may hold thousands."""
    counts = Counter[str]()
    names: dict[str, dict[str, None]] = {}
    for file in files:
        counts.update(cast("Mapping[str, int]", file["counts"]))
        for field, name in file["fields"].items():
            names.setdefault(field, {}).update(dict.fromkeys(name.split(" or ")))
    others = f" and {counted(len(files) - 1, 'other file')}" if len(files) > 1 else ""
    out.line(f"{files[0]['file']}{others}: {_how_read(files[0])}")
    out.line(f"  {_outcomes(counts)}")
    filled = {"id": counts["papers"] - counts["made_id"]}
    filled |= {
        name.removeprefix("with_"): papers for name, papers in counts.items() if name.startswith("with_")
    }
    rows = [
        (field, " or ".join(names.get(field, "-")), papers)
        for field, papers in filled.items()
        if papers or field in _ALWAYS_SHOWN
    ]
    out.table(("field", "from", "papers"), rows)
    rejects = [reject for file in files for reject in file["rejects"]]
    for reject in rejects[:_REJECTS_SHOWN]:
        out.line(f"  Rejected: {reject}")
    if len(rejects) > _REJECTS_SHOWN:
        out.line("  --json lists the rejects of every file.")
    out.line()


def _outcomes(counts: "Mapping[str, Any]") -> str:
    outcomes = {"deleted": counts["deleted"], "rejected": counts["rejected"]}
    others = "".join(f", {records:,} {outcome}" for outcome, records in outcomes.items() if records)
    return f"{counted(counts['read'], 'record')} read: {counted(counts['papers'], 'paper')}{others}."
