"""Register a model in MLflow, and make it the champion if it beats the present one."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted

_OUTCOMES = {
    "first": "Promoted: there was no champion.",
    "better": "Promoted: it beats the champion.",
    "not_better": "Not promoted: these papers do not show that it beats the champion.",
    "topics_collapsed": "Not promoted: it wins overall, but large topics collapse.",
    "already_champion": "Not promoted: it is the champion already.",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_test_inputs(parser)
    parser.add_argument("--name", required=True, help="the registered model, as in models:/NAME@champion")
    parser.add_argument(
        "--alpha", metavar="P", type=float, help="the highest p-value that is a win (default: 0.05)"
    )
    parser.add_argument(
        "--large-topic", metavar="N", type=int, help="test papers that make a topic large (default: 30)"
    )
    parser.add_argument(
        "--max-drop", metavar="F1", type=float, help="the most F1 that a large topic may lose (default: 0.2)"
    )


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.promote(**arguments)


def show(result: dict[str, Any], out: Printer) -> None:
    out.line(f"Model {result['model']} is version {result['version']} of {result['name']}.")
    if contest := result["contest"]:
        out.line(
            f"On {counted(contest['papers'], 'paper')} that neither learned from: F1 {contest['challenger_f1']:.3f} "
            f"against {contest['champion_f1']:.3f} for version {result['previous_champion']} (p = {contest['p']:.4f})."
        )
        if contest["topics_added"] or contest["topics_removed"]:
            added, removed = counted(len(contest["topics_added"]), "topic"), len(contest["topics_removed"])
            out.line(f"Its taxonomy adds {added} and removes {removed:,}.")
        if collapsed := contest["collapsed"]:
            rows = [[t["name"], t["papers"], t["champion_f1"], t["challenger_f1"]] for t in collapsed[:20]]
            out.table([f"collapsed ({len(collapsed):,})", "papers", "champion's F1", "its F1"], rows)
    out.line(
        f"{_OUTCOMES[result['outcome']]} models:/{result['name']}@champion is version {result['champion']}."
    )
