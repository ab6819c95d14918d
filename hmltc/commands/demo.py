"""`hmltc demo`."""

import json
from pathlib import Path
from typing import Any, TypedDict

from hmltc.commands.load import load
from hmltc.commands.options.command import command
from hmltc.commands.options.flows import DemoOptions
from hmltc.commands.run import RunResult, run
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers

SAMPLE = Location.of(Path(__file__).parent.parent / "sample")
_HEADING = "# Written by `hmltc demo`. Copy it, and point it at your own files.\n"
_LABELLED = """out = {out}

[prepare]
inputs = {papers}
taxonomy = {taxonomy}

[train]
recipe = "fast"

[evaluate]
report = "report.html"

[classify]
inputs = {papers}

[[export]]
to = "jsonl"
out = "topics.jsonl"
"""
_UNLABELLED = """out = {unlabelled_out}

[prepare]
inputs = {papers}
taxonomy = {taxonomy}
labels = {no_labels} # An empty table, which hides the papers' own labels.

[train]
local = true

[evaluate]
inputs = {papers}
"""


class UnlabelledDemo(TypedDict):
    steps: RunResult
    examples: list[dict[str, Any]]


class DemoResult(TypedDict):
    """What `demo` made."""

    out: str
    steps: RunResult
    examples: list[dict[str, Any]]  # index rows, with titles, of papers that training did not see
    no_labels: UnlabelledDemo  # the same from a model that had no labels


@command(DemoOptions)
def demo(options: DemoOptions) -> DemoResult:
    """Run the whole flow on the bundled sample, which is model-written; then again without its labels.

    Args:
        The fields of `DemoOptions`.

    Returns:
        The results of both flows, and the topics that each model gives to five test papers.

    Raises:
        UsageError: The folder holds something that the demo did not make.
        ClusterError: Spark or Ray cannot start.

    Example:
        >>> hmltc.demo("hmltc-demo")["steps"]["evaluate"]["micro_f1"]
    """
    out = Location.of(options.folder)
    _check_folder(out)
    steps = run(_write_config(out / "demo.toml", _LABELLED, out), on_step=options.on_step)
    (out / "no-labels.tsv").write_bytes(b"id\tlabels\n")
    unlabelled = run(_write_config(out / "no-labels.toml", _UNLABELLED, out))
    unseen = Corpus.open(out / "corpus").labelled("test").head(5)
    return {
        "out": str(out),
        "steps": steps,
        "examples": _examples(out / "model", unseen),
        "no_labels": {"steps": unlabelled, "examples": _examples(out / "no-labels/model", unseen)},
    }


def _check_folder(out: Location) -> None:
    config = out / "demo.toml"
    is_ours = out.is_folder() and config.exists() and config.read_bytes().startswith(_HEADING.encode())
    is_empty = out.is_folder() and not out.children()
    if out.exists() and not is_ours and not is_empty:
        raise UsageError(f"{out} exists and the demo did not make it, so it stays. Name another folder.")


def _write_config(config: Location, template: str, out: Location) -> Location:
    paths = {"out": out, "unlabelled_out": out / "no-labels", "no_labels": out / "no-labels.tsv"}
    paths |= {"papers": SAMPLE / "papers.jsonl", "taxonomy": SAMPLE / "taxonomy.tsv"}
    quoted = {name: json.dumps(str(path), ensure_ascii=False) for name, path in paths.items()}
    config.write_bytes((_HEADING + template.format(**quoted)).encode())
    return config


def _examples(model: Location, papers: Papers) -> list[dict[str, Any]]:
    rows = load(model).predict(papers).to_pylist()
    return [row | {"title": title} for row, title in zip(rows, papers.titles.to_pylist(), strict=True)]
