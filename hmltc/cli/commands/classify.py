"""Classify a collection into an index, or bring the index up to date (Spark)."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.commands.prepare import show_reading
from hmltc.cli.terminal import Printer, counted

_FATES = ("classified", "no_topic", "no_text", "unchanged", "duplicate", "deleted", "rejected")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_inputs(parser)
    parser.add_argument("--out", metavar="INDEX", required=True, help="the index to write or update")
    parser.add_argument("--delta", action="store_true", help="the input holds only changes and tombstones")
    options.add_max_rejects(parser)
    parser.add_argument(
        "--max-deletions",
        metavar="SHARE",
        type=float,
        help="stop if a snapshot would delete more of the index (0.1)",
    )
    parser.add_argument(
        "--keep-versions", metavar="N", type=int, help="how many versions of the index stay (3)"
    )


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.classify(**options.parsed(arguments))


def show(result: dict[str, Any], out: Printer) -> None:
    counts = result["counts"]
    fates = ", ".join(f"{counts[fate]:,} {fate.replace('_', ' ')}" for fate in _FATES if counts[fate])
    out.line(
        f"Read {counted(counts['read'], 'record')} in {result['seconds']:.0f} s: {fates or 'nothing to do'}."
    )
    show_reading(result, out)
    out.line(f"Index version {result['version']}, with {counted(result['papers'], 'paper')}: {result['out']}")
