"""Run the whole flow from a TOML file, skipping the steps that are up to date."""

from functools import partial
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.run import RunResult


def run(arguments: dict[str, Any], out: Printer) -> "RunResult":
    return hmltc.run(**arguments, on_step=partial(show_step, out))


def show_step(out: Printer, name: str, result: dict[str, Any]) -> None:
    from hmltc.cli.commands import COMMANDS

    if result.get("up_to_date"):
        out.line(f"== {name}: up to date")
    else:
        out.line(f"== {name}")
        COMMANDS[name].module.show(result, out)
        out.line()


def show(result: "RunResult", out: Printer) -> None:
    out.line("Done.")
