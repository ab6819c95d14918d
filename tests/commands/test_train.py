import json
import shutil

import pytest

import hmltc
from hmltc.core.errors import InputError


def test_training_is_recorded_with_its_fits_and_its_model(corpus, tmp_path, mlflow_client):
    result = hmltc.train(corpus, out=tmp_path / "m", recipe="fast", local=True, settings={"width": 8})
    run = mlflow_client.get_run(result["run_id"])
    assert run.info.status == "FINISHED"
    assert run.data.params["settings.width"] == "8"
    assert (
        run.data.params["inputs.corpus"] == json.loads((corpus / "manifest.json").read_text())["fingerprint"]
    )
    assert run.data.metrics["dev.micro_f1"] == result["dev"]["micro_f1"]
    children = mlflow_client.search_runs(
        [run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'"
    )
    assert len(children) == result["counts"]["fits"] > 1
    assert hmltc.load(run.data.tags["hmltc.model_uri"]).fingerprint == result["fingerprint"]


def test_evaluation_leaves_out_what_was_learned(
    model, corpus, sample, sample_rows, tmp_path, write_jsonl, cli
):
    on_split = cli("evaluate", model, corpus, "--json").json
    assert on_split["micro_f1"] > 0.8
    renamed = write_jsonl(
        tmp_path / "renamed.jsonl", [row | {"id": f"new-{row['id']}"} for row in sample_rows]
    )
    for source in (sample / "papers.jsonl", renamed):
        on_file = hmltc.evaluate(model, source)
        assert on_file["left_out"]["learned"] == 200 - on_split["papers"]
        assert on_file["micro_f1"] == on_split["micro_f1"]
    assert "183 that the model learned from" in cli("evaluate", model, renamed).out


def test_nothing_to_evaluate_on(model, tmp_path, write_jsonl):
    with pytest.raises(InputError, match="1 unlabelled"):
        hmltc.evaluate(model, write_jsonl(tmp_path / "in.jsonl", [{"id": "1", "title": "No labels"}]))


def test_topics_with_one_paper_or_none(spark, sample, sample_rows, tmp_path, write_jsonl, cli):
    rows = [row for row in sample_rows if row["labels"] == ["math.graphs"]]
    rows += [{"id": "1", "title": "Wolves", "labels": ["bio.ecology"]}, {"id": "2", "title": "No labels"}]
    train = write_jsonl(tmp_path / "train.jsonl", rows[2:])
    test = write_jsonl(tmp_path / "test.jsonl", rows[:2])
    hmltc.prepare(train, test=test, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "c")
    result = hmltc.train(tmp_path / "c", out=tmp_path / "m", recipe="fast", local=True)
    assert (result["calibrated"], result["counts"]["topics"]) == (False, 4)
    assert hmltc.load(tmp_path / "m").predict(["Planar graphs", "zzzz"])["ranking"].to_pylist() == [
        ["math.graphs", "bio.ecology"],
        [],
    ]
    assert cli("evaluate", tmp_path / "m", tmp_path / "c", "--json").json["micro_f1"] == 1


def test_a_model_that_was_copied_in_part_is_refused(model, tmp_path):
    shutil.copytree(model, tmp_path / "m")
    (tmp_path / "m/topics.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="missing or cut short"):
        hmltc.load(tmp_path / "m")
