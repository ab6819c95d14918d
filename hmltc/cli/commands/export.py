"""Write an index in a form that a catalogue loads."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX", help="a folder written by classify")
    parser.add_argument("--to", metavar="FORMAT", required=True, help="jsonl")
    parser.add_argument("--out", metavar="PATH", required=True, help="the file to write")


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.export(**options.parsed(arguments))


def show(result: dict[str, Any], out: Printer) -> None:
    out.line(f"Exported {counted(result['papers'], 'paper')} of version {result['version']}: {result['out']}")
