"""The recipe as a whole, on the sample under a taxonomy that has thousands of topics with no example."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from support.contract import check_classifier
from support.wide import fit_wide

import hmltc
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.plan import FitContext
from hmltc.models.wide.sources.table import SOURCES
from hmltc.models.wide.splits import folds, train_and_dev

SMALL = {"width": 32, "epochs": 10}
UNSEEN = {
    "title": "Glacier retreat",
    "abstract": "We map glacier retreat in the Alps. Glacier retreat is fast.",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp("wide")
    heading, *rows = (sample / "taxonomy.tsv").read_text().splitlines()
    extra = [{"id": f"x{number}", "name": f"Compound {number}"} for number in range(3000)]
    extra.append({"id": "glaciers", "name": "Retreat, Glacier"})
    rows += ["\t".join(topic.get(column, "") for column in heading.split("\t")) for topic in extra]
    (folder / "taxonomy.tsv").write_text("\n".join([heading, *rows]) + "\n")
    return folder


@pytest.fixture(scope="module")
def no_dev(spark, folder, sample_rows, write_jsonl):
    train = write_jsonl(folder / "train.jsonl", [r for n, r in enumerate(sample_rows) if n % 7])
    test = write_jsonl(folder / "test.jsonl", sample_rows[::7])
    hmltc.prepare(train, test=test, taxonomy=folder / "taxonomy.tsv", out=folder / "corpus")
    return folder / "corpus"


@pytest.fixture(scope="module")
def trained(no_dev, folder):
    return hmltc.train(no_dev, out=folder / "model", recipe="wide", settings=SMALL, local=True)


def test_with_no_dev_split_the_calibration_gets_papers_that_nothing_was_fitted_on(trained, no_dev):
    corpus = Corpus.open(no_dev)
    train, dev = train_and_dev(corpus)
    held_out = set(dev.head(1000).ids.to_pylist())
    neighbours = hmltc.load(trained["out"]).scorer.retriever.sources["neighbours"].ids.to_pylist()
    assert trained["calibrated"] and len(held_out) == trained["counts"]["dev"] == 17
    assert held_out.isdisjoint(neighbours) and len(neighbours) == len(corpus.labelled("train")) - 17
    whole = corpus.labelled("train").topic_counts(own=True)
    np.testing.assert_array_equal(train.topic_counts(own=True) + dev.topic_counts(own=True), whole)


def test_it_learns_the_sample(trained, no_dev):
    assert trained["details"]["languages"] == ["en"]
    assert hmltc.evaluate(trained["out"], no_dev)["ndcg_at_5"] > 0.85


def test_a_topic_with_no_example_is_ranked_by_its_name(trained):
    result = hmltc.suggest(trained["out"], f"{UNSEEN['title']}\n{UNSEEN['abstract']}")
    assert "glaciers" in result["ranking"]


def test_no_paper_of_a_fold_is_known_to_the_sources_that_score_it(no_dev, tmp_path):
    corpus = Corpus.open(no_dev)
    train, _ = train_and_dev(corpus)
    job = Training(corpus, run=None, work=Location.of(tmp_path), concepts=None)
    fitter = make_recipe("wide", {"sources": "neighbours"}).source_fitter(job, train)
    fold = folds(len(train))[1]
    retriever = fitter.retriever(1, FitContext(job.work))
    held_out = fitter.papers.fold_papers(1).head(len(train))
    neighbours = retriever.sources["neighbours"]
    assert len(held_out) == len(fold) and set(held_out.ids.to_pylist()).isdisjoint(neighbours.ids.to_pylist())
    assert neighbours.nearest(retriever.read(held_out)).max() < 0.9
    # Nor are the words that only they have.
    others = train.head(len(train)).take(~np.isin(np.arange(len(train)), fold))
    assert set(retriever.read(held_out).vectors.indices) < set(retriever.read(others).vectors.indices)


def test_it_names_the_words_the_names_and_the_nearest_papers(trained, sample_rows):
    classifier = hmltc.load(trained["out"])
    words = classifier.explain(UNSEEN, ["glaciers"])[0]["glaciers"]
    assert words[0]["text"] == "Glacier retreat" and len(words[0]["spans"]) == 3
    assert classifier.reasons(UNSEEN, ["glaciers"]) == [
        {"glaciers": {"names": ["Retreat, Glacier"], "neighbours": []}}
    ]

    known = classifier.scorer.retriever.sources["neighbours"].ids[0].as_py()
    paper = next(row for row in sample_rows if row["id"] == known)
    label = paper["labels"][0]
    neighbours = classifier.reasons(paper, [label])[0][label]["neighbours"]
    assert neighbours[0] == known and len(neighbours) == 3
    assert all(label in row["labels"] for row in sample_rows if row["id"] in neighbours)


def test_the_folder_holds_no_text_of_a_paper(trained, sample_rows):
    stored = b"".join(file.read_bytes() for file in Location.of(trained["out"]).files()).lower()
    assert b"retreat, glacier" in stored
    assert not any(row["abstract"][:30].lower().encode() in stored for row in sample_rows)


def test_predicting_maps_the_arrays_and_imports_no_torch(trained):
    script = (
        "import sys, json, pathlib, hmltc\n"
        "model = hmltc.load(sys.argv[1])\n"
        "model.predict('planar graphs')\n"
        "rows = model.scorer.retriever.sources['embedding'].table.rows\n"
        "print(json.dumps(['torch' in sys.modules, type(rows.base).__name__]))"
    )
    done = subprocess.run([sys.executable, "-c", script, trained["out"]], capture_output=True, check=True)
    assert json.loads(done.stdout) == [False, "memmap"]


def test_the_index_gives_what_predict_gives(trained, folder, spark):
    hmltc.classify(trained["out"], folder / "test.jsonl", out=folder / "index", explain=True)
    hmltc.export(folder / "index", to="jsonl", out=folder / "rows.jsonl")
    exported = {row["id"]: row for row in map(json.loads, (folder / "rows.jsonl").read_text().splitlines())}
    rows = hmltc.load(trained["out"]).predict(hmltc.read(folder / "test.jsonl")).to_pylist()
    assert len(rows) == len(exported) and any(row["direct"] for row in rows)
    for row in rows:
        assert exported[row["id"]]["direct"] == row["direct"]
        assert exported[row["id"]]["ranking"] == row["ranking"]


@pytest.mark.parametrize("labelled", [0, 8])
def test_with_hardly_any_labels_it_goes_by_names(labelled, spark, folder, sample_rows, write_jsonl, tmp_path):
    rows = [row | {"labels": row["labels"] if n < labelled else []} for n, row in enumerate(sample_rows[:40])]
    hmltc.prepare(
        write_jsonl(tmp_path / "p.jsonl", rows), taxonomy=folder / "taxonomy.tsv", out=tmp_path / "c"
    )
    hmltc.train(tmp_path / "c", out=tmp_path / "m", recipe="wide", local=True)
    assert hmltc.load(tmp_path / "m").predict(UNSEEN).to_pylist()[0]["direct"] == ["glaciers"]


@pytest.mark.engine
def test_the_embedding_searches_all_of_many_topics_that_have_enough_examples(tmp_path):
    taxonomy = Taxonomy(Topic(f"t{number}", f"Topic {number}") for number in range(8000))
    labels = np.arange(7200).reshape(360, 20)
    rows = [{"title": f"group{n}", "labels": [f"t{topic}" for topic in own]} for n, own in enumerate(labels)]
    classifier, _ = fit_wide(
        tmp_path, taxonomy, rows * 8, rows[:20], sources="embedding", width=8, epochs=0.1
    )
    assert len(classifier.scorer.retriever.sources["embedding"].searched) == 7200


def test_settings_are_read_as_they_are_typed():
    assert make_recipe("wide", {"languages": "German, en"}).languages == ["de", "en"]
    assert make_recipe("wide", {"sources": "related,names"}).sources == ["names", "related"]
    with pytest.raises(UsageError, match=r"(?s)no stemmer for 'xx'.*Did you mean 'neighbours'"):
        make_recipe("wide", {"languages": ["xx"], "sources": ["neighbors"]})


def test_the_manual_s_example_of_a_source(sample, sample_rows, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/wide.md").read_text()
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], vars(module))
    monkeypatch.setitem(SOURCES, "commonest", module.Commonest)
    classifier, details = fit_wide(tmp_path, Taxonomy.load(sample / "taxonomy.tsv"), sample_rows[20:])
    assert "commonest" in details["sources"]
    check_classifier(classifier, sample_rows)
