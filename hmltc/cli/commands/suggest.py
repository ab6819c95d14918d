"""Suggest topics for one text."""

import sys
from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "text",
        metavar="TEXT|-",
        help="a title, an abstract, or both with the title on the first line; - reads standard input",
    )
    parser.add_argument("--explain", action="store_true", help="show the words that speak for each topic")


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    text = arguments["text"]
    given = sys.stdin.buffer.read() if text == "-" else text.encode(errors="replace")
    return hmltc.suggest(**arguments | {"text": given.decode(errors="replace")})


def show(result: dict[str, Any], out: Printer) -> None:
    if result["status"] == "no_text":
        out.line("There is no text to classify.")
        return
    if not result["topics"]:
        out.line("No topic reaches its threshold.")
    _show_tree(result, None, 0, out)
    places = zip(result["ranking_names"], result["ranking"], strict=True)
    out.line("\nBest places to file it:")
    for number, (name, id_) in enumerate(places, 1):
        out.line(f"  {number}. {name} ({id_})")
        if not result["topics"]:
            _show_evidence(result, id_, 5, out)
    if "concept_matrix" in result:
        _show_matrix(result["concept_matrix"], out)
    if result.get("keywords"):
        out.line(f"\nKeywords: {'; '.join(result['keywords'])}")
    if not result["calibrated"]:
        out.line("\nThis model's scores are uncalibrated: it had no dev split.")


def _show_tree(result: dict[str, Any], parent: str | None, depth: int, out: Printer) -> None:
    for topic in result["topics"]:
        if parent in (topic["parents"] or [None]):
            out.line(f"{topic['score']:.2f}  {'  ' * depth}{topic['name']} ({topic['id']})")
            _show_evidence(result, topic["id"], 6 + 2 * depth, out)
            _show_tree(result, topic["id"], depth + 1, out)


def _show_evidence(result: dict[str, Any], topic: str, indent: int, out: Printer) -> None:
    if topic in result.get("evidence", ()):
        words = ", ".join(f"{item['text']} {item['weight']:+.2g}" for item in result["evidence"][topic][:5])
        out.line(f"{' ' * indent}· {words or 'no word stands out'}")


def _show_matrix(matrix: dict[str, Any], out: Printer) -> None:
    out.line("\nWhat each concept adds to each of these places:")
    rows = zip(matrix["concepts"], matrix["weights"], strict=True)
    numbers = [f"{number}." for number in range(1, len(matrix["topics"]) + 1)]
    out.table(["concept", *numbers], ([concept, *weights] for concept, weights in rows))
