"""HierCon's Table II on arxiv-cs: six methods, flat and tree accuracy, the mean of three draws of examples.

Each finished cell, a method on a draw, is kept in the work folder, so an interrupted run goes on where it
stopped. A cell is measured again if its settings have changed, or with --again.
"""

import json
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any, TypedDict

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in

import hmltc
from hmltc.models.catalogue import make_recipe

DRAWS = 3
KNOWLEDGE_BASE = "other-papers.parquet"
FIGURES = {
    "Top-1": "top_1_accuracy",
    "Top-3": "top_3_accuracy",
    "Top-5": "top_5_accuracy",
    "Tree top-1": "tree_top_1_accuracy",
    "Tree top-3": "tree_top_3_accuracy",
    "Tree top-5": "tree_top_5_accuracy",
}
# The paper's fine-tuned BERT, with the two layers that a CPU can run over the whole collection.
BERT = {
    "encoder": "transformer",
    "pretrained": "google/bert_uncased_L-2_H-128_A-2",
    "strategy": "flat",
    "keywords": "none",
    "min_papers": 1,
    "epochs": 40,
    "batch_size": 8,
    "learning_rate": 1e-3,
}


@dataclass(frozen=True)
class Method:
    title: str
    recipe: str
    settings: dict[str, Any] = field(default_factory=dict)
    reads_examples: bool = True  # If not, every draw gives the same model, and only the first is run.


METHODS = {
    "weshclass-paper": Method(
        "WeSHClass, the paper's network, from examples alone",
        "weshclass",
        {"supervision": "examples", "mean_vector": False},
    ),
    "weshclass": Method("WeSHClass with hmltc's additions", "weshclass"),
    "bert": Method("Pretrained BERT, of two layers", "scihtc", BERT),
    "svm": Method("Hierarchical SVM", "svm"),
    "dataless": Method(
        "Dataless, with other papers in place of Wikipedia",
        "dataless",
        {"knowledge_base": KNOWLEDGE_BASE},
        reads_examples=False,
    ),
    "unec": Method("UNEC", "unec", reads_examples=False),
    "hiercon-paper": Method("HierCon, the paper's model", "hiercon", {"example_weight": 0, "centred": False}),
    "hiercon": Method("HierCon with hmltc's additions", "hiercon"),
}


class Cell(TypedDict):
    settings: dict[str, Any]  # with the defaults filled in
    figures: dict[str, float]
    training_seconds: float  # of CPU time


@dataclass(frozen=True)
class AccuracyTable:
    data: Path
    again: bool = False

    @property
    def collection(self) -> Path:
        return self.data / "arxiv-cs"

    def row(self, name: str, method: Method, draws: int = DRAWS) -> dict[str, str]:
        cells = [self.cell(name, method, draw) for draw in range(draws if method.reads_examples else 1)]
        row = {"Method": method.title}
        for heading, key in FIGURES.items():
            row[heading] = f"{mean(cell['figures'][key] for cell in cells):.3f}"
        row["Top-1 by draw"] = ", ".join(f"{cell['figures']['top_1_accuracy']:.3f}" for cell in cells)
        row["Training, CPU s"] = f"{mean(cell['training_seconds'] for cell in cells):.0f}"
        return row

    def cell(self, name: str, method: Method, draw: int) -> Cell:
        file = Path(f"cells/{name}-draw-{draw}.json")
        settings = make_recipe(method.recipe, method.settings).model_dump(mode="json")
        if file.exists() and not self.again:
            kept: Cell = json.loads(file.read_text())
            if kept["settings"] == settings:
                return kept

        corpus = self.corpus(draw)
        model = f"{corpus}-{name}"
        seconds = self.train(method, corpus, model)
        result = hmltc.evaluate(model, corpus, labels=self.collection / "gold.tsv")
        figures = {key: result[key] for key in FIGURES.values()}
        cell = Cell(settings=settings, figures=figures, training_seconds=seconds)
        print(name, "on draw", draw, figures, flush=True)

        file.parent.mkdir(exist_ok=True)
        unfinished = file.with_suffix(".part")
        unfinished.write_text(json.dumps(cell, indent=2))
        unfinished.replace(file)
        return cell

    def corpus(self, draw: int) -> str:
        folder = f"3-of-draw-{draw}"
        if not Path(folder, "manifest.json").exists():
            hmltc.prepare(
                self.collection / "papers.parquet",
                taxonomy=self.collection / "taxonomy.tsv",
                labels=self.collection / f"examples-{draw}.tsv",
                out=folder,
            )
        return folder

    def train(self, method: Method, corpus: str, model: str) -> float:
        """Gives the CPU seconds, without those of mining concepts or of gathering the knowledge base."""
        concepts = None
        if make_recipe(method.recipe, method.settings).needs_concepts:
            concepts = "concepts"
            if not Path(concepts, "manifest.json").exists():
                hmltc.mine_concepts(self.corpus(0), out=concepts)  # Mining reads no labels.
        if "knowledge_base" in method.settings and not Path(KNOWLEDGE_BASE).exists():
            self.write_knowledge_base()
        if Path(model).exists():
            shutil.rmtree(model)
        started = time.process_time()
        hmltc.train(
            corpus, out=model, recipe=method.recipe, settings=method.settings, concepts=concepts, local=True
        )
        return time.process_time() - started

    def write_knowledge_base(self) -> None:
        """The texts of `arxiv` and `arxiv-acm`, without any paper that has an id or a text of arxiv-cs."""
        collection = hmltc.read(self.collection / "papers.parquet")
        sources = [self.data / name / "*.parquet" for name in ("arxiv", "arxiv-acm")]
        others = hmltc.Papers.concat(hmltc.read(source) for source in sources)
        text_keys = others.text_keys()
        is_kept = np.zeros(len(others), dtype=bool)
        is_kept[np.unique(text_keys, return_index=True)[1]] = True
        is_kept &= ~np.isin(text_keys, collection.text_keys())
        is_kept &= ~pc.is_in(others.ids, collection.ids).to_numpy(zero_copy_only=False)
        unfinished = Path(f"{KNOWLEDGE_BASE}.part")
        pq.write_table(others.take(is_kept).table.select(["id", "title", "abstract"]), unfinished)
        unfinished.replace(KNOWLEDGE_BASE)
        print(f"The knowledge base has {is_kept.sum():,} papers.", flush=True)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--draws", type=int, choices=range(1, DRAWS + 1), default=DRAWS)
    parser.add_argument("--again", action="store_true", help="measure finished cells anew")
    options = parser.parse_args()
    work_in(options.work / "hiercon-table")
    table = AccuracyTable(options.data, options.again)
    print_table(table.row(name, METHODS[name], options.draws) for name in options.methods)
