"""What a flow must never let through: a model that got worse, a lost correction, or a secret."""

import json
import random
import shutil

import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from support.release import RELEASES

import hmltc
from hmltc.commands.flow_gate import ModelGate
from hmltc.core import uris
from hmltc.core.storage import Location

FLOW = """
out = "flow"
prepare = {{ inputs = "labelled.jsonl", taxonomy = "{taxonomy}" }}
train = {{ recipe = "fast", local = true, settings = {{ width = 16 }} }}
evaluate = {{}}
classify = {{ inputs = "{papers}" }}
export = [{{ to = "jsonl", out = "topics.jsonl" }}]
"""


@pytest.fixture
def flow(spark, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample / "papers.jsonl", "labelled.jsonl")
    file = tmp_path / "flow.toml"
    file.write_text(FLOW.format(taxonomy=sample / "taxonomy.tsv", papers=sample / "papers.jsonl"))
    return file


def test_a_model_that_got_worse_does_not_reach_the_index(flow, sample_rows, write_jsonl, tmp_path, cli):
    in_use = hmltc.run(flow)["train"]["fingerprint"]
    exported = (tmp_path / "flow/topics.jsonl").read_text()
    labels = [row["labels"] for row in sample_rows]
    random.Random(0).shuffle(labels)
    spoilt = [row | {"labels": own} for row, own in zip(sample_rows, labels, strict=True)]
    write_jsonl(tmp_path / "labelled.jsonl", spoilt)
    for _ in range(2):  # On the second night, training is up to date.
        refused = cli("run", flow)
        assert refused.code == 3
        assert "The new model was not used" in refused.err
    assert json.loads((tmp_path / "flow/index/manifest.json").read_text())["version"] == 1
    assert (tmp_path / "flow/topics.jsonl").read_text() == exported
    assert hmltc.load("flow/model").fingerprint == in_use
    allowed = hmltc.run(flow, settings={"max_drop": 1, "classify.max_changes": 1})
    assert allowed["classify"]["model"] == allowed["train"]["fingerprint"] != in_use
    assert not (tmp_path / "flow/candidate").exists()
    assert hmltc.run(flow)["train"]["up_to_date"]


def figures(model, **splits):
    return {
        "model": model,
        "splits": {
            split: {"direct_micro_f1": f1, "papers": papers} for split, (f1, papers) in splits.items()
        },
    }


@pytest.mark.parametrize(
    ("new", "passes"),
    [
        # The bar is 0.72. Chance allows 1.645 * sqrt(0.16 / 10000 + 0.21 / papers): 0.010, or 0.169 on 20 papers.
        ({"test": (0.7, 10_000)}, False),
        ({"test": (0.7, 20)}, True),
        ({"test": (0.73, 10_000), "dev": (0.1, 1000)}, True),
        ({"dev": (0.5, 1000)}, False),
        ({}, False),
    ],
)
def test_the_gate_allows_for_chance_and_takes_the_best_common_measure(new, passes, tmp_path):
    gate = ModelGate.open(Location.of(tmp_path), 0.1)
    gate.accept(figures("old", test=(0.8, 10_000), dev=(0.8, 1000)))
    gate.accept(figures("old", test=(0.1, 10_000)))  # a night with spoilt test papers
    if passes:
        gate.check(figures("new", **new))
    else:
        with pytest.raises(hmltc.InputError, match="max_drop=1"):
            gate.check(figures("new", **new))


def test_a_flow_of_an_earlier_release_is_guarded_from_its_first_run(tmp_path):
    shutil.copytree(RELEASES / "0.2.0/models/fast", tmp_path / "model")
    shutil.copytree(RELEASES / "0.2.0/index", tmp_path / "index")
    with pytest.raises(hmltc.InputError, match=r"dev papers is 0\.24"):
        ModelGate.open(Location.of(tmp_path), 0.1).check(figures("new", dev=(0.24, 20)))


def test_a_flow_learns_from_its_indexs_corrections(flow, sample_rows, tmp_path):
    paper = next(row for row in sample_rows if row["labels"] == ["math.graphs"])
    (tmp_path / "fixes.csv").write_text(f"id,topics\n{paper['id']},bio.ecology\n")
    hmltc.run(flow, settings={"classify.corrections": "fixes.csv"})
    again = hmltc.run(flow)  # Only the index has the correction now.
    assert again["prepare"]["up_to_date"] and again["train"]["up_to_date"]
    corpus = pq.read_table(tmp_path / "flow/corpus/papers", columns=["id", "labels"]).to_pylist()
    assert {"id": paper["id"], "labels": ["bio.ecology"]} in corpus

    # A delta cannot take a new model, so its corrections wait for the next snapshot.
    (tmp_path / "fixes.csv").write_text(f"id,topics\n{paper['id']},math.graphs\n")
    delta = hmltc.run(flow, settings={"classify.corrections": "fixes.csv", "classify.delta": True})
    assert delta["train"]["up_to_date"]


def test_no_secret_is_stored_or_printed(flow, sample, tmp_path, monkeypatch, mlflow_client, cli):
    """The store is a folder here, which this process alone reaches: so only the driver's inputs lie in it."""
    bucket = tmp_path / "store/bucket"
    bucket.mkdir(parents=True)
    shutil.copy(sample / "taxonomy.tsv", bucket)
    shutil.copytree(RELEASES / "0.2.0/models/svm", bucket / "teacher")
    store = fs.SubTreeFileSystem(str(bucket.parent), fs.LocalFileSystem())
    monkeypatch.setattr(uris, "filesystem", lambda origin, options: store if origin else fs.LocalFileSystem())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    address = "s3://AKIAEXAMPLE:hunter2@bucket"
    changes = [
        f"prepare.taxonomy={address}/taxonomy.tsv",
        f"classify.taxonomy={address}/taxonomy.tsv",
        f"train.recipe={address}/recipe.toml",
    ]
    (bucket / "recipe.toml").write_text(f'recipe = "student"\nteacher = "{address}/teacher"')
    flags = [word for change in changes for word in ("--set", change)]
    flow.write_text(flow.read_text().replace(", settings = { width = 16 }", "").replace("evaluate = {}", ""))
    first = cli("run", flow, *flags)
    assert first.code == 0, first.err
    second = cli("run", flow, *flags, "--json")
    assert second.json["train"]["up_to_date"]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@127.0.0.1:9")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    failed = cli("classify", "models:/subjects@champion", "labelled.jsonl", "--out", "flow/index")
    assert failed.code == 5

    (bucket / "recipe.toml").unlink()
    written = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    assert b"s3://bucket/teacher" in written[tmp_path / "flow/model/manifest.json"]
    assert b"s3://bucket/teacher" in written[tmp_path / "mlflow.db"]
    assert [file for file, content in written.items() if b"hunter2" in content] == []
    assert "hunter2" not in "".join(each.out + each.err for each in (first, second, failed))
