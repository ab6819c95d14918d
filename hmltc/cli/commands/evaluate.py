"""Measure a model on labelled papers that it has not learned from."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.commands.prepare import add_branches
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
    options.add_inputs(parser, "a corpus, whose test split is used, or files of labelled papers")
    parser.add_argument(
        "--labels", metavar="FILE", help="a table of id and labels, in place of the inputs' own"
    )
    parser.add_argument(
        "--report", metavar="FILE.html", help="also write a web page of charts, which works offline"
    )
    add_branches(parser)


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.evaluate(**options.parsed(arguments))


def show(result: dict[str, Any], out: Printer) -> None:
    left_out = [
        f"{result['left_out'][why]:,} {words}" for why, words in _LEFT_OUT.items() if result["left_out"][why]
    ]
    out.line(
        f"Scored {counted(result['papers'], 'paper')}"
        + (f"; left out {', '.join(left_out)}." if left_out else ".")
    )
    out.line(
        f"Micro and macro figures cover {counted(result['topics'], 'topic')}: {result['headline_rule']}."
    )
    kinds = ("micro", "macro", "hierarchical")
    out.table(
        ("", "precision", "recall", "F1"),
        [(k, *(result[f"{k}_{m}"] for m in ("precision", "recall", "f1"))) for k in kinds],
    )
    out.line(f"Calibration error among assigned topics: {result['calibration_error']:.3f}\n")
    out.table(
        ("ranking", "top 1", "top 3", "top 5"),
        [(name, *(result[key.format(k)] for k in (1, 3, 5))) for name, key in _RANKED.items()],
    )
    out.line()
    out.table(
        ("level", "topics", "micro-F1", "macro-F1"),
        _rows(result["by_level"], "level", "topics", "micro_f1", "macro_f1"),
    )
    out.line()
    branches = sorted(
        (branch for branch in result["by_branch"] if branch["papers"]), key=lambda branch: -branch["papers"]
    )
    keys = ("top_1_accuracy", "top_3_accuracy", "top_5_accuracy", "tree_top_1_accuracy")
    out.table(
        ("branch", "papers", "top 1", "top 3", "top 5", "tree top 1"),
        _rows(branches[:12], "name", "papers", *keys),
    )
    _show_topics(result["by_topic"], out)
    if "report" in result:
        out.line(f"\nReport: {result['report']}")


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
