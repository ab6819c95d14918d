"""Writes `releases/VERSION`: small folders of every kind, and what this release reads from them.

Run `make release-fixtures` once for each release that changes a stored format, and never edit what it wrote.
"""

import inspect
import io
import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import hmltc
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.web.reviews.journal import Journal, ReviewDecision

RELEASES = Path(__file__).absolute().parents[1] / "releases"
SAMPLE = Path(hmltc.__file__).parent / "sample"
FAST = {"terms": 600, "width": 8}
NEURAL = {"epochs": 2, "top_epochs": 1, "positive_weights": [1], "min_papers": 25, "max_tokens": 12}
BERT = NEURAL | {"pretrained": "bert", "learning_rate": 0.01}
# XML-CNN is absent because its dense layer alone takes 12 MB.
MODELS = {
    "fast": ("fast", FAST | {"metadata": False}),
    "fast-metadata": ("fast", FAST),
    "fast-neighbours": ("fast", FAST | {"neighbours": True}),
    "fast-second-layer": ("fast", FAST | {"second_layer": 4}),
    "fast-concepts": ("fast-concepts", FAST | {"groups": 20}),
    "wide": ("wide", {"terms": 600, "width": 8, "epochs": 10}),
    "weak": ("weak", {"student": FAST, "dimensions": 16}),
    "hiercon": ("hiercon", {}),
    "unec": ("unec", {}),
    "weshclass": ("weshclass", {"words": 600, "dimensions": 16, "filters": 4, "pseudo_documents": 50}),
    "dataless": ("dataless", {"terms": 600, "articles_per_term": 20}),
    "svm": ("svm", {"terms": 600}),
    "bilstm": ("scihtc", NEURAL | {"encoder": "bilstm", "strategy": "flat", "dimensions": 8}),
    "transformer": ("scihtc", BERT | {"keywords": "multitask"}),
    "shared-trunk": ("scihtc", BERT | {"shared_trunk": True, "keywords": "concat"}),
    "onnx": ("scihtc", BERT | {"strategy": "flat", "runtime": "onnx-int8"}),
    "encoder": ("encoder", {"pretrained": "bert", "width": 8, "stored_papers": 20, "fast": FAST}),
    "wide-pretrained": (
        "wide",
        {"terms": 600, "width": 8, "epochs": 10, "pretrained": "bert", "metadata": False},
    ),
    "ensemble": ("ensemble", {"models": ["models/fast", "models/svm"]}),
    "student": ("student", FAST | {"teacher": "models/ensemble"}),
}
TEXTS = [
    {"title": "Colouring planar graphs", "abstract": "We bound the <i>chromatic</i> numbers of $k$-trees."},
    {"abstract": "Black holes merge, and telescopes observe galaxies.", "keywords": ["gravitational waves"]},
    {"title": 'Neural networks for gene expression in naïve Schr\\"odinger cats'},
    {"title": "[No abstract available]"},
]
ORCID = "https://orcid.org/0000-0002-1825-0097"
RECORDS = [
    {"title": "Bounds for networks", "authors": ["Graphs, A.", "Ada Astro"], "year": 2001},
    {
        "title": "Bounds for networks",
        "authors": [ORCID],
        "venue": "JOURNAL OF MATH",
        "publisher": "Math Press",
    },
    {"title": "C++ 神经网络 networks", "classes": ["ddc:540.6"]},
    {"title": "A survey", "body": "Telescopes observe galaxies. " * 120 + "We colour planar graphs. " * 60},
]


def with_metadata(paper, number):
    """Made-up authors and so on, which follow a sample paper's first label."""
    if not paper["labels"]:
        return paper
    label = paper["labels"][0]
    field, _, subject = label.partition(".")
    identifier = f" <{ORCID}>" if label == "math.graphs" else ""
    return paper | {
        "authors": [f"Ada {(subject or field).title()}{identifier}"],
        "venue": f"Journal of {field}",
        "publisher": f"{field} press",
        "year": 2000 + number % 3,
        "classes": [f"ddc:5{len(field)}0.{len(subject)}"],
    }


def read_corpus(folder):
    corpus = Corpus.open(folder)
    splits = {split: corpus.labelled(split) for split in SPLITS}
    papers = {split: list(chosen.head(len(chosen))) for split, chosen in splits.items()}
    found = {split: {"papers": len(rows), "first": rows[0]} for split, rows in papers.items()}
    return found | {"topic_counts": splits["train"].topic_counts().tolist(), "ids": list(corpus.taxonomy.ids)}


def read_concepts(folder):
    concepts = Concepts.open(folder)
    first = {"name": concepts.names[0].as_py(), "vector": concepts.vectors[0].tolist()}
    return {"concepts": len(concepts), "first": first, "last": concepts.names[-1].as_py()}


def read_model(folder):
    classifier = hmltc.load(folder)
    papers = hmltc.Papers.from_dicts([paper | {"id": str(n)} for n, paper in enumerate(TEXTS)])
    scores = classifier.probabilities(papers).astype(float).round(5).tolist()
    return {
        "fingerprint": classifier.fingerprint,
        "scores": scores,
        "rows": classifier.predict(papers).to_pylist(),
        "records": classifier.predict(RECORDS).to_pylist(),
    }


def read_index(folder, **options):
    hmltc.export(folder, to="jsonl", out=(out := io.BytesIO()), keep_bookmark=True, **options)
    return {row["id"]: row for row in map(json.loads, out.getvalue().splitlines())}


def public_functions():
    functions = {name: getattr(hmltc, name) for name in hmltc.__all__ if name.islower()}
    return {name: list(inspect.signature(function).parameters) for name, function in functions.items()}


def write_index():
    """Two nights, with an export between them. The second changes a paper, drops one and corrects two."""
    papers = [json.loads(line) for line in (SAMPLE / "papers.jsonl").read_text().splitlines()[:12]]
    collection = Path("collection.jsonl")
    collection.write_text("".join(json.dumps(paper) + "\n" for paper in papers))
    hmltc.classify("models/fast", collection, out="index", explain=True)
    hmltc.export("index", to="jsonl", out=io.BytesIO(), changed=True)
    papers[0] |= TEXTS[0]
    collection.write_text("".join(json.dumps(paper) + "\n" for paper in papers[:-1]))
    Journal(Location.of("index")).decide(ReviewDecision(paper=papers[2]["id"], topics=("bio.ecology",)))
    Path("../corrections.tsv").write_text(f"id\tlabels\n{papers[1]['id']}\tmath.prob\n")
    hmltc.classify("models/fast", collection, out="index", explain=True, corrections="../corrections.tsv")


def write_release():
    from support.miniature import write_bert

    papers = map(json.loads, (SAMPLE / "papers.jsonl").read_text().splitlines())
    lines = (json.dumps(with_metadata(paper, number)) + "\n" for number, paper in enumerate(papers))
    Path("../papers.jsonl").write_text("".join(lines))
    hmltc.prepare("../papers.jsonl", taxonomy=SAMPLE / "taxonomy.tsv", out="corpus")
    hmltc.mine_concepts("corpus", out="concepts", settings={"dimensions": 8, "pairs_per_concept": 10})
    write_bert("bert")
    for name, (recipe, settings) in MODELS.items():
        options = {"recipe": recipe, "settings": settings, "concepts": "concepts", "local": True}
        hmltc.train("corpus", out=f"models/{name}", **options)
    shutil.rmtree("bert")
    write_index()
    expected = {"corpus": read_corpus("corpus"), "concepts": read_concepts("concepts")}
    expected["models"] = {name: read_model(f"models/{name}") for name in MODELS}
    expected |= {"index": read_index("index"), "changed": read_index("index", changed=True)}
    Path("expected.json").write_text(json.dumps(expected | {"functions": public_functions()}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        (folder := Path(scratch, hmltc.__version__)).mkdir()
        with chdir(folder):
            write_release()
        locks = shutil.ignore_patterns(".hmltc.lock")  # They name the machine.
        shutil.copytree(folder, RELEASES / folder.name, ignore=locks)
