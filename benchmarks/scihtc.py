"""What SciHTC's models cost to store and to serve. `scihtc_findings.py` compares their accuracy.

Finished corpora and models are used again, so an interrupted run goes on where it stopped.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from measure import arguments, cpu_seconds, print_table, work_in
from transformers import AutoModel, AutoTokenizer

import hmltc
from hmltc.commands.demo import SAMPLE
from hmltc.data.corpus import SPLITS, Corpus

BERT = "google/bert_uncased_L-2_H-128_A-2"
LARGER = "sentence-transformers/all-MiniLM-L6-v2"
BRANCH = "C."  # Computer Systems Organization
# Cost does not depend on how well a model has learned, so one epoch will do.
FLAT = {"pretrained": BERT, "strategy": "flat", "batch_size": 32, "learning_rate": 1e-3, "epochs": 1}
FORMS = {
    "flat": FLAT,
    "flat-int8": FLAT | {"runtime": "onnx-int8"},
    "shared-trunk": FLAT | {"strategy": "hierarchical", "shared_trunk": True, "top_epochs": 1},
    "hierarchical": FLAT | {"strategy": "hierarchical"},
}


def branch_corpus(data: Path) -> str:
    """The papers of one branch of ACM's scheme, under that branch's two levels."""
    if not Path("branch.tsv").exists():
        for split in SPLITS:
            rows = pq.read_table(data / f"{split}.parquet").to_pylist()
            rows = [row | {"labels": [x for x in row["labels"] if x.startswith(BRANCH)]} for row in rows]
            pq.write_table(pa.Table.from_pylist([row for row in rows if row["labels"]]), f"{split}.parquet")
        topics = [
            topic for topic in hmltc.Taxonomy.load(data / "taxonomy.tsv") if topic.id.startswith(BRANCH)
        ]
        lines = [
            f"{t.id}\t{t.parents[0] if t.parents[0].startswith(BRANCH) else ''}\t{t.name}\n" for t in topics
        ]
        Path("branch.tsv").write_text("id\tparent\tname\n" + "".join(lines))
    return prepared(Path(), Path("branch.tsv"), "branch")


def prepared(data: Path, taxonomy: Path, out: str) -> str:
    train, dev, test = (data / f"{split}.parquet" for split in SPLITS)
    return hmltc.prepare(train, dev=dev, test=test, taxonomy=taxonomy, out=out, reuse=True)["out"]


def row(name: str, corpus: str, settings: dict[str, Any], recipe: str = "scihtc") -> dict[str, Any]:
    trained = hmltc.train(corpus, out=name, recipe=recipe, settings=settings, reuse=True, local=True)
    papers = Corpus.open(corpus).labelled("test").head(1000)
    seconds = cpu_seconds(partial(hmltc.load(name).predict, papers))
    return {"Model": name, "MB": trained["megabytes"], "CPU ms a paper": f"{seconds / len(papers) * 1e3:.2f}"}


def forms(data: Path) -> None:
    corpus = branch_corpus(data / "arxiv-acm")
    rows = [row(name, corpus, settings) for name, settings in FORMS.items()]
    print_table([*rows, row("fast", corpus, {}, "fast")])
    papers = Corpus.open(corpus).labelled("test").head(1000)
    exact, rounded = (hmltc.load(name).scorer.score(papers) for name in ("flat", "flat-int8"))
    print(f"With int8, a score moves by {abs(exact - rounded).max():.3f} at most.\n")


def runtimes(data: Path) -> None:
    """Speed on a larger model."""
    corpus = branch_corpus(data / "arxiv-acm")
    hmltc.prepare(SAMPLE / "papers.jsonl", taxonomy=SAMPLE / "taxonomy.tsv", out="sample", reuse=True)
    papers = Corpus.open(corpus).labelled("test").head(160)
    seconds = {"plain transformers loop": cpu_seconds(plain_loop(papers))}
    for runtime in ("torch", "onnx-int8"):
        settings = FLAT | {"pretrained": LARGER, "min_papers": 1, "runtime": runtime}
        hmltc.train("sample", out=runtime, recipe="scihtc", settings=settings, local=True, reuse=True)
        seconds[runtime] = cpu_seconds(partial(hmltc.load(runtime).predict, papers))
    plain = seconds["plain transformers loop"]
    print_table(
        {LARGER: name, "Papers per CPU second": f"{len(papers) / s:.0f}", "Ratio": f"{plain / s:.2f}"}
        for name, s in seconds.items()
    )


def plain_loop(papers: hmltc.Papers) -> Callable[[], None]:
    """What a transformers user would write: batches of 32 in input order, each padded to its longest."""
    tokenizer = AutoTokenizer.from_pretrained(LARGER)
    model = AutoModel.from_pretrained(LARGER).eval()

    def loop() -> None:
        for batch in papers.batches(32):
            texts = [f"{paper['title']} {paper['abstract']}" for paper in batch]
            with torch.inference_mode():
                model(**tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt"))

    return loop


PARTS = {part.__name__: part for part in (forms, runtimes)}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    work_in(options.work / "scihtc")
    for name in options.parts:
        PARTS[name](options.data)
