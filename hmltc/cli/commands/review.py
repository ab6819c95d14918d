"""Accept, reject and add the topics of an index's papers, on a local page."""

from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.review import ReviewResult


def run(arguments: dict[str, Any], out: Printer) -> "ReviewResult":
    return hmltc.review(**arguments, on_ready=lambda url: out.line(f"Open {url} in a browser. Ctrl-C stops."))


def show(result: "ReviewResult", out: Printer) -> None:
    out.line(f"Saved {counted(result['decisions'], 'decision')} in {result['index']}.")
    if result["decisions"]:
        out.line("The next classify applies them, and prepare --corrections INDEX learns from them.")
