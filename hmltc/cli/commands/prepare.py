"""Clean, de-duplicate and split papers into a corpus (Spark)."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted

_DROPPED = {
    "duplicate": "with a repeated id",
    "same_text": "with another paper's text",
    "no_text": "with no text",
    "deleted": "deleted",
    "rejected": "rejected",
}
_TOPICS_SHOWN = 24


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument(
        "--taxonomy", metavar="FILE", required=True, help="the topics: SKOS, a table or a list of paths"
    )
    parser.add_argument("--out", metavar="CORPUS", required=True, help="the folder to write")
    parser.add_argument(
        "--dev",
        metavar="FILE",
        action="append",
        help="the dev split, which makes INPUT the training split; may be repeated",
    )
    parser.add_argument(
        "--test",
        metavar="FILE",
        action="append",
        help="the test split, likewise (with neither, INPUT is split 80:10:10)",
    )
    options.add_labels(parser)
    options.add_language(parser)
    parser.add_argument(
        "--corrections", metavar="FILE|INDEX", help="labels for some papers, in place of those that they have"
    )
    options.add_max_rejects(parser)


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.prepare(**arguments)


def show(result: dict[str, Any], out: Printer) -> None:
    counts = result["counts"]
    dropped = "".join(f", {counts[fate]:,} {words}" for fate, words in _DROPPED.items() if counts[fate])
    out.line(f"Read {counted(counts['read'], 'record')}: {counts['kept']:,} kept{dropped}.")
    out.table(
        ("split", "papers", "labelled"), ((name, *split.values()) for name, split in result["splits"].items())
    )
    if counts["labelled"]:
        _show_topics(result["topics"], out)
    _show_problems(result, out)
    out.line(f"Corpus: {result['out']}" + (" (dropped/ lists each record left out)" if dropped else ""))


def _show_topics(topics: list[dict[str, Any]], out: Printer) -> None:
    ranked = sorted(topics, key=lambda topic: -topic["train"])
    rows = [tuple(topic.values()) for topic in ranked]
    if len(rows) > _TOPICS_SHOWN:
        rows[_TOPICS_SHOWN - 6 : -5] = [
            ("…", f"{len(rows) - _TOPICS_SHOWN + 1:,} more; --json lists all", "", "", "")
        ]
    out.line("Papers per topic, with those of its subtopics:")
    out.table(("topic", "name", "train", "dev", "test"), rows)
    if empty := sum(not topic["train"] for topic in topics):
        out.line(f"Topics with no training paper: {empty:,} of {len(topics):,}.")


def _show_problems(result: dict[str, Any], out: Printer) -> None:
    for problem in result["taxonomy_problems"]:
        out.line(f"Taxonomy: {problem}")
    if unknown := result["unknown_labels"]:
        labels, uses = counted(unknown["labels"], "unknown label"), counted(unknown["uses"], "use")
        out.line(f"Left out {labels} ({uses}), such as {', '.join(unknown['examples'])}.")
    if missing := result["labelled_ids_not_found"]:
        out.line(f"Ids in the table of labels that match no paper: {missing:,}.")
    show_reading(result, out)


def show_reading(result: dict[str, Any], out: Printer) -> None:
    if made := result["counts"]["made_id"]:
        out.line(f"{counted(made, 'record')} had no id, and got one made from the text.")
    if cut := result["counts"]["cut"]:
        out.line(f"{counted(cut, 'text')} cut at 100,000 characters.")
    for reject in result["rejects"]:
        out.line(f"Rejected: {reject}")
