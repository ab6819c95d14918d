"""`hmltc demo`."""

import json
from pathlib import Path
from typing import Any

from hmltc.corpus import Corpus
from hmltc.errors import UsageError
from hmltc.steps.load import load
from hmltc.steps.run import OnStep, run
from hmltc.storage import Location, PathLike

SAMPLE = Location.of(Path(__file__).parent.parent / "sample")
_HEADING = "# Written by `hmltc demo`. Copy it, and point it at your own files.\n"
_CONFIG = """{heading}out = {out}

[prepare]
inputs = {papers}
taxonomy = {taxonomy}

[train]
recipe = "fast"

[evaluate]

[classify]
inputs = {papers}

[[export]]
to = "jsonl"
out = "topics.jsonl"
"""


def demo(folder: PathLike = "hmltc-demo", *, on_step: OnStep | None = None) -> dict[str, Any]:
    """Run the whole flow on the bundled sample, which is model-written."""
    out = Location.of(folder)
    results = run(_write_config(out), on_step=on_step)
    return {"out": str(out), "steps": results, "examples": _examples(out)}


def _write_config(out: Location) -> Location:
    config = out / "demo.toml"
    is_ours = config.exists() and config.read_bytes().startswith(_HEADING.encode())
    if out.exists() and not is_ours and not (out.is_folder() and not out.children()):
        raise UsageError(f"{out} exists and the demo did not make it, so it stays. Name another folder.")
    paths = {"out": out, "papers": SAMPLE / "papers.jsonl", "taxonomy": SAMPLE / "taxonomy.tsv"}
    quoted = {name: json.dumps(str(path), ensure_ascii=False) for name, path in paths.items()}
    config.write_bytes(_CONFIG.format(heading=_HEADING, **quoted).encode())
    return config


def _examples(out: Location) -> list[dict[str, Any]]:
    """Some papers that training did not see, with their topics."""
    papers = Corpus.open(out / "corpus").labelled("test").head(5)
    rows = load(out / "model").predict(papers).to_pylist()
    return [row | {"title": title} for row, title in zip(rows, papers.titles.to_pylist(), strict=True)]
