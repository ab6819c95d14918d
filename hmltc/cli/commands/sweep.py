"""Train and evaluate a grid of settings over seeds, side by side on Ray. A rerun resumes."""

from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.commands import compare
from hmltc.cli.terminal import Printer, counted
from hmltc.core.errors import HmltcError

if TYPE_CHECKING:
    from hmltc.commands.sweep import SweepResult


def run(arguments: dict[str, Any], out: Printer) -> "SweepResult":
    result = hmltc.sweep(**arguments)
    if failed := result["counts"]["failed"]:
        show(result, out)
        raise HmltcError(
            f"{counted(failed, 'trial')} failed. The rest are kept, and a rerun tries only these."
        )
    return result


def show(result: "SweepResult", out: Printer) -> None:
    if result["comparison"]:
        compare.show_table(result["comparison"], out)
        out.line()
    counts = ", ".join(
        f"{count:,} {status.replace('_', ' ')}" for status, count in result["counts"].items() if count
    )
    more = f" For more, run: hmltc compare {result['out']}" if result["comparison"] else ""
    out.line(f"Trials: {counts}.{more}")
