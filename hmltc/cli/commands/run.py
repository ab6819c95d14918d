"""Run the whole flow from a TOML file, skipping the steps that are up to date."""

from argparse import ArgumentParser
from functools import partial
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG.toml", help="see conf/ for examples")
    options.add_settings(parser, "change a key of the file, such as train.local=true; may be repeated")


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.run(**arguments, on_step=partial(show_step, out))


def show_step(out: Printer, name: str, result: dict[str, Any]) -> None:
    from hmltc.cli.commands import COMMANDS

    if result.get("up_to_date"):
        out.line(f"== {name}: up to date")
    else:
        out.line(f"== {name}")
        COMMANDS[name].show(result, out)
        out.line()


def show(result: dict[str, Any], out: Printer) -> None:
    out.line("Done.")
