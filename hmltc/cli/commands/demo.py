"""Run the whole flow on a small bundled sample."""

import os
import shlex
import shutil
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.commands.run import show_step
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.demo import DemoResult


def run(arguments: dict[str, Any], out: Printer) -> "DemoResult":
    out.line(
        "The sample is model-written and model-labelled: its papers do not exist, and are easy to file.\n"
    )
    return hmltc.demo(**arguments, on_step=partial(show_step, out))


def show(result: "DemoResult", out: Printer) -> None:
    out.line("== Papers that training did not see")
    _show_examples(result["examples"], out)
    figures = result["no_labels"]["steps"]["evaluate"]
    out.line(
        "\n== The same papers, by a model that had no labels at all: only the topics' names and descriptions"
    )
    _show_examples(result["no_labels"]["examples"], out)
    out.line(
        f"Its first choice is right for {figures['top_1_accuracy']:.0%} of the {figures['papers']} papers."
    )
    program = "hmltc" if shutil.which("hmltc") else shlex.quote(os.path.relpath(sys.argv[0]))
    model = shlex.quote(f"{result['out']}/model")
    out.line(f"\nTo see how well the first model does, open {result['steps']['evaluate']['report']}")
    out.line(f'\nNext, try:\n  {program} suggest {model} "We bound the chromatic number of planar graphs."')


def _show_examples(rows: list[dict[str, Any]], out: Printer) -> None:
    for row in rows:
        out.line(row["title"])
        topics = ", ".join(f"{topic['name']} {topic['score']:.2f}" for topic in row["topics"])
        out.line(f"    {topics or 'no topic'}")
