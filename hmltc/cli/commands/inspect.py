"""Show how inputs would be read: format, field mapping and counts."""

import json
from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted
from hmltc.errors import UsageError

_NOTES = {
    "made_id": "had no id, and got one made from the text",
    "duplicate": "with an id that an earlier one has",
    "no_text": "with no text",
    "cut": "with a text cut at 100,000 characters",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("--records", action="store_true", help="print the papers as JSON Lines instead")


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any] | None:
    if not arguments.pop("records", False):
        return hmltc.inspect(**arguments)
    if not out.has_stdout:
        raise UsageError("Give --json or --records, not both.")
    for path in arguments.pop("inputs"):
        for papers in hmltc.stream(path, **arguments):
            if len(papers):
                out.line("\n".join(map(json.dumps, papers)))
    return None


def show(result: dict[str, Any] | None, out: Printer) -> None:
    if result is None:
        return
    for file in result["files"]:
        _show_file(file, out)
    counts = result["counts"]
    if len(result["files"]) > 1:
        out.line(f"In {counted(len(result['files']), 'file')}: {_fates(counts)}")
    for name, words in _NOTES.items():
        if counts[name]:
            out.line(f"{counted(counts[name], 'paper')} {words}.")


def _show_file(file: dict[str, Any], out: Printer) -> None:
    counts, fields = file["counts"], file["fields"]
    layout = f" ({file['layout']})" if file["layout"] not in (None, "plain") else ""
    kind = filter(None, (file["format"] + layout, file["encoding"], file["compression"]))
    out.line(f"{file['file']}: {', '.join(kind)}")
    out.line(f"  {_fates(counts)}")
    having = {"id": counts["papers"] - counts["made_id"]}
    having |= {field: counts[f"with_{field}"] for field in ("title", "abstract", "keywords", "labels")}
    out.table(
        ("field", "from", "papers"), ((field, fields.get(field, "-"), n) for field, n in having.items())
    )
    for reject in file["rejects"]:
        out.line(f"  Rejected: {reject}")
    out.line()


def _fates(counts: dict[str, int]) -> str:
    others = "".join(f", {counts[fate]:,} {fate}" for fate in ("deleted", "rejected") if counts[fate])
    return f"{counted(counts['read'], 'record')} read: {counted(counts['papers'], 'paper')}{others}."
