"""Show the topics of one text."""

import sys
from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("text", metavar="TEXT|-", help="a title, an abstract or both; - reads standard input")


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    given = (
        sys.stdin.buffer.read() if arguments["text"] == "-" else arguments["text"].encode(errors="replace")
    )
    return hmltc.suggest(**arguments | {"text": given.decode(errors="replace")})


def show(result: dict[str, Any], out: Printer) -> None:
    if result["status"] == "no_text":
        out.line("There is no text to classify.")
        return
    if not result["topics"]:
        out.line("No topic reaches its threshold.")
    _show_tree(result["topics"], None, 0, out)
    places = zip(result["ranking_names"], result["ranking"], strict=True)
    out.line("\nBest places to file it:")
    for number, (name, id_) in enumerate(places, 1):
        out.line(f"  {number}. {name} ({id_})")
    if result.get("keywords"):
        out.line(f"\nKeywords: {'; '.join(result['keywords'])}")
    if not result["calibrated"]:
        out.line("\nThis model's scores are uncalibrated: it had no dev split.")


def _show_tree(topics: list[dict[str, Any]], parent: str | None, depth: int, out: Printer) -> None:
    for topic in topics:
        if parent in (topic["parents"] or [None]):
            out.line(f"{topic['score']:.2f}  {'  ' * depth}{topic['name']} ({topic['id']})")
            _show_tree(topics, topic["id"], depth + 1, out)
