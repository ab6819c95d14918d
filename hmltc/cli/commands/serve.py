"""Serve models through Annif's REST API, with a page for trying a text."""

from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.serve import ServeResult


def run(arguments: dict[str, Any], out: Printer) -> "ServeResult":
    def announce(url: str) -> None:
        out.line(f"Try a text at {url} and point Annif's clients to {url}v1/ (Ctrl-C stops).")

    return hmltc.serve(**arguments, on_ready=announce)


def show(result: "ServeResult", out: Printer) -> None:
    out.line(f"Stopped serving {', '.join(result['projects'])}.")
