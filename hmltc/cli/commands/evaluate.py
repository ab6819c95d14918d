"""Measure a model on labelled papers that it has not learned from."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted

_LEFT_OUT = {
    "learned": "that the model learned from",
    "unlabelled": "with no labels",
    "unknown_labels": "with only unknown labels",
    "duplicate": "with a repeated id",
}
_RANKED = {
    "precision": "precision_at_{}",
    "accuracy": "top_{}_accuracy",
    "tree accuracy": "tree_top_{}_accuracy",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_test_inputs(parser)
    parser.add_argument(
        "--report", metavar="FILE.html", help="also write a web page of charts, which works offline"
    )


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.evaluate(**arguments)


def show(result: dict[str, Any], out: Printer) -> None:
    counts = result["left_out"]
    left_out = ", ".join(f"{counts[why]:,} {words}" for why, words in _LEFT_OUT.items() if counts[why])
    out.line(f"Scored {counted(result['papers'], 'paper')}{left_out and f'; left out {left_out}'}.")
    _show_overall(result, out)
    out.line()
    levels = _rows(result["by_level"], "level", "topics", "micro_f1", "macro_f1")
    out.table(("level", "topics", "micro-F1", "macro-F1"), levels)
    out.line()
    _show_branches(result["by_branch"], out)
    _show_topics(result["by_topic"], out)
    if "report" in result:
        out.line(f"\nReport: {result['report']}")


def _show_overall(result: dict[str, Any], out: Printer) -> None:
    topics, kinds = counted(result["topics"], "topic"), ("micro", "macro", "hierarchical")
    out.line(f"Micro and macro figures cover {topics}: {result['headline_rule']}.")
    out.table(
        ("", "precision", "recall", "F1"),
        [(kind, *(result[f"{kind}_{m}"] for m in ("precision", "recall", "f1"))) for kind in kinds],
    )
    out.line(f"Calibration error among assigned topics: {result['calibration_error']:.3f}\n")
    out.table(
        ("ranking", "top 1", "top 3", "top 5"),
        [(name, *(result[key.format(k)] for k in (1, 3, 5))) for name, key in _RANKED.items()],
    )


def _show_branches(branches: list[dict[str, Any]], out: Printer) -> None:
    largest = sorted((b for b in branches if b["papers"]), key=lambda branch: -branch["papers"])[:12]
    keys = ("name", "papers", "top_1_accuracy", "top_3_accuracy", "top_5_accuracy", "tree_top_1_accuracy")
    out.table(("branch", "papers", "top 1", "top 3", "top 5", "tree top 1"), _rows(largest, *keys))


def _show_topics(topics: list[dict[str, Any]], out: Printer) -> None:
    ranked = sorted(
        (topic for topic in topics if topic["headline"] and topic["papers"]), key=lambda topic: -topic["f1"]
    )
    out.line("\nThe best and the worst topics (--json lists all):" if len(ranked) > 10 else "")
    shown = [*ranked[:5], *ranked[-5:]] if len(ranked) > 10 else ranked
    out.table(
        ("topic", "name", "papers", "precision", "recall", "F1"),
        _rows(shown, "id", "name", "papers", "precision", "recall", "f1"),
    )


def _rows(entries: list[dict[str, Any]], *keys: str) -> list[list[Any]]:
    return [[entry[key] for key in keys] for entry in entries]
