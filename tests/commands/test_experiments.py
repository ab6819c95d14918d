"""`sweep`, `compare` and `promote`, and the logged model, on real Ray, Spark and MLflow."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

import hmltc
from hmltc.commands.flow_config import read_config
from hmltc.commands.sweeps.config import SweepConfig
from hmltc.core.storage import Location

ROOT = Path(__file__).parents[2]
ODD = "=1+1|<b>"
CONFIG = f"""
seeds = [0, 1]
train = {{ workers = 1 }}
variants = [
  {{ name = "{ODD}", recipe = "fast", settings = {{ terms = 20, width = 8 }} }},
  {{ name = "wordless", recipe = "scihtc", settings = {{ encoder = "bilstm", min_papers = 1, require_keywords = true }} }},
  {{ name = "lstm", recipe = "scihtc", settings = {{ encoder = "bilstm", min_papers = 1, strategy = "flat", epochs = 1, dimensions = 8 }} }},
  {{ name = "svm", recipe = "svm" }},
]
"""  # noqa: E501


@pytest.fixture(scope="module")
def config(spark, sample, sample_rows, write_jsonl, tmp_path_factory):
    """Half of the sample trains and half tests. No paper has keywords, so one variant must fail."""
    folder = tmp_path_factory.mktemp("sweep")
    rows = sorted((row | {"keywords": []} for row in sample_rows), key=lambda row: row["labels"])
    train = write_jsonl(folder / "train.jsonl", rows[::2])
    test = write_jsonl(folder / "test.jsonl", rows[1::2])
    prepare = f'[prepare]\ninputs = "{train}"\ntest = "{test}"\ntaxonomy = "{sample / "taxonomy.tsv"}"'
    (folder / "sweep.toml").write_text(f'out = "{folder / "out"}"{CONFIG}{prepare}')
    return folder / "sweep.toml"


@pytest.fixture(scope="module")
def swept(config):
    return hmltc.sweep(config)


@pytest.fixture(scope="module")
def models(swept):
    return {(trial["name"], trial["seed"]): trial.get("model") for trial in swept["trials"]}


@pytest.fixture(scope="module")
def tested(config):
    return config.parent / "test.jsonl"


def test_a_sweep_on_ray_keeps_the_trials_that_worked(swept, models, tested, mlflow_client):
    assert swept["counts"] == {"done": 6, "up_to_date": 0, "failed": 2}, swept["trials"]
    assert "has keywords" in swept["trials"][2]["error"]
    shared = Path(swept["out"], "trials/_work/tokens")
    # The seeds of "lstm" share one set of shards, and "wordless" has no paper to write.
    assert len({file.parent for file in shared.rglob("*.parquet")}) == 1
    experiment = mlflow_client.get_run(swept["run_id"]).info.experiment_id
    found = mlflow_client.search_runs([experiment], f"tags.mlflow.parentRunId = '{swept['run_id']}'")
    children = {run.info.run_name: run for run in found}
    assert (len(found), children["wordless seed=1"].info.status) == (8, "FAILED")

    hmltc.evaluate(models["svm", 1], tested)
    evaluated = mlflow_client.search_runs([experiment], "tags.`hmltc.job` = 'evaluate'", max_results=1)[0]
    figures = {name: value for name, value in evaluated.data.metrics.items() if name != "papers_per_second"}
    logged = children["svm seed=1"].data.metrics
    # The two take their means over the papers in different orders.
    assert {name: logged[name] for name in figures} == pytest.approx(figures, abs=1e-12)
    runs = hmltc.compare([evaluated.info.run_id, children["svm seed=1"].info.run_id])["rows"]
    assert [row["metrics"]["micro_f1"]["mean"] for row in runs] == [figures["micro_f1"]] * 2


def test_a_rerun_does_only_what_is_missing(swept, config, models, cli):
    Path(models["svm", 0], "manifest.json").unlink()
    again = cli("sweep", config, "--local")
    assert again.code == 1
    assert "1 done, 5 up to date, 2 failed" in again.out


def test_all_faults_of_a_grid_come_before_any_work(tmp_path, cli):
    (tmp_path / "s.toml").write_text(
        f'out = "{tmp_path}/out"\ncorpus = "none"\n[grid]\nrecipe = ["fast", "svm"]\nwidth = [1, 8]'
    )
    refused = cli("sweep", tmp_path / "s.toml")
    assert (refused.code, refused.err.count("Wrong settings"), (tmp_path / "out").exists()) == (2, 3, False)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("sample", 3), ("hiercon-table-2", 6)]
    + [(f"scihtc-table-{table}", rows) for table, rows in {4: 12, 5: 12, 6: 2, 7: 6, 8: 8}.items()],
)
def test_the_sweeps_in_conf_have_the_rows_of_their_tables(name, rows, monkeypatch):
    monkeypatch.setenv("DATA", "/data")
    sweep = SweepConfig.parse(read_config(Location.of(ROOT / f"conf/sweeps/{name}.toml"), {}), name)
    assert len(sweep.points()) == rows


def test_comparing_a_sweep_in_every_form(swept, cli):
    rows = cli("compare", swept["run_id"], "--json").json["rows"]
    assert [(row["name"], row["seeds"]) for row in rows] == [(name, [0, 1]) for name in (ODD, "lstm", "svm")]
    assert rows[2]["gained"] and rows[2]["metrics"]["top_1_accuracy"]["difference"] > 0.2
    table = list(csv.DictReader(cli("compare", swept["out"], "--to", "csv").out.splitlines()))
    assert table[0]["name"] == f"'{ODD}"
    assert float(table[2]["micro_f1_mean"]) == rows[2]["metrics"]["micro_f1"]["mean"]
    assert r"| =1+1\|\<b\> | 2 |" in cli("compare", swept["out"], "--to", "markdown").out
    assert "below svm" in cli("compare", swept["out"], "--baseline", "svm").out
    assert [cli("compare", source).code for source in ("0" * 32, ROOT / "docs")] == [3, 3]


def test_test_data_is_the_papers_and_labels_that_were_scored(swept, models, tested, write_jsonl, tmp_path):
    def compared(rows):
        file = write_jsonl(tmp_path / "papers.jsonl", rows)
        return hmltc.compare([swept["out"], models["svm", 0], models["svm", 1]], on=file)

    rows = [json.loads(line) for line in tested.read_text().splitlines()]
    reordered = compared([*rows[::-1], {"id": "new", "title": "No labels"}])
    assert ([row["seeds"] for row in reordered["rows"]], reordered["warnings"]) == ([[0, 1]] * 4, [])
    relabelled = compared([rows[0] | {"labels": rows[-1]["labels"]}, *rows[1:]])
    assert relabelled["warnings"][0].startswith("Different test data")
    pair = hmltc.compare([models[ODD, 0], models["svm", 0]], on=tested)["rows"][1]
    assert pair["metrics"]["micro_f1"]["p"] < 0.001


def test_only_a_better_model_becomes_champion(models, config, tested, cli):
    def promote(model, *more):
        result = cli(
            "promote", model, config.parent / "train.jsonl", tested, "--name", "subjects", *more, "--json"
        )
        return result.json, tuple(result.json[key] for key in ("outcome", "promoted", "version", "champion"))

    poor = models[ODD, 0]
    good = models["svm", 0]
    assert promote(poor)[1] == ("first", True, 1, 1)
    better, outcome = promote(good)
    assert outcome == ("better", True, 2, 2)
    assert (better["contest"]["papers"], better["contest"]["left_out"]["learned"]) == (100, 100)
    assert promote(poor)[1] == ("not_better", False, 1, 2)
    assert promote("models:/subjects@champion")[1] == ("already_champion", False, 2, 2)
    assert hmltc.load("models:/subjects@champion").fingerprint == better["model"]
    assert "Graph" in cli("suggest", "models:/subjects@champion", "Colouring planar graphs").out
    assert cli("suggest", "models:/subjects@nobody", "Graphs").code == 3


def test_a_win_that_drops_a_large_topic_is_refused(models, config, tested, sample, tmp_path, cli):
    lines = (sample / "taxonomy.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "less.tsv").write_text("".join(line for line in lines if not line.startswith("math.graphs")))
    train = (config.parent / "train.jsonl").read_text().replace('"math.graphs"', '"math"')
    (tmp_path / "train.jsonl").write_text(train)
    hmltc.prepare(tmp_path / "train.jsonl", taxonomy=tmp_path / "less.tsv", out=tmp_path / "corpus")
    hmltc.train(tmp_path / "corpus", out=tmp_path / "model", recipe="svm", local=True)
    hmltc.promote(models[ODD, 0], tested, name="revised")
    result = hmltc.promote(tmp_path / "model", tested, name="revised", large_topic=5)
    assert (result["outcome"], result["champion"]) == ("topics_collapsed", 1)
    assert result["contest"]["topics_removed"] == ["math.graphs"]
    assert "math.graphs" in [topic["id"] for topic in result["contest"]["collapsed"]]
    allowed = cli("promote", tmp_path / "model", tested, "--name", "revised", "--max-drop", "1")
    assert "Promoted: it beats the champion. models:/revised@champion is version 2." in allowed.out


def test_promotion_fails_clearly_without_mlflow(model, corpus, cold_cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # The port is ours, and nothing listens on it.
        down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        down["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        outcome, _ = cold_cli("promote", model, corpus, "--name", "subjects", env=down)
    assert (outcome.code, outcome.out, "Traceback" in outcome.err) == (5, "", False)
    assert "MLFLOW_TRACKING_URI" in outcome.err


@pytest.fixture(scope="module")
def logged(model, corpus, sample_rows):
    """A model's URI, some papers, and the rows that hmltc itself gives them."""
    hmltc.promote(model, corpus, name="served")
    papers = [
        {key: row.get(key) for key in ("id", "title", "abstract", "keywords")} for row in sample_rows[::40]
    ]
    papers.append({"id": "007", "title": "", "abstract": None, "keywords": []})
    return "models:/served@champion", papers, hmltc.load(model).predict(papers).to_pylist()


def test_a_sweep_knows_its_trials_again_when_a_recipe_file_names_a_uri(logged, corpus, model, tmp_path):
    (tmp_path / "both.toml").write_text(f'recipe = "ensemble"\nmodels = ["{logged[0]}", "{model}"]')
    (tmp_path / "s.toml").write_text(
        f'out = "{tmp_path}/out"\ncorpus = "{corpus}"\nseeds = [0]\ntrain.recipe = "{tmp_path}/both.toml"'
    )
    statuses = [hmltc.sweep(tmp_path / "s.toml", local=True)["trials"][0]["status"] for _ in range(2)]
    assert statuses == ["done", "up_to_date"]


def test_the_logged_model_as_a_pyfunc_and_a_spark_udf(logged, spark, tmp_path):
    import mlflow

    uri, papers, expected = logged
    assert (
        mlflow.pyfunc.load_model(uri, dst_path=tmp_path).predict(pd.DataFrame(papers)).to_dict("records")
        == expected
    )
    assert not list(tmp_path.rglob("*.pkl"))
    udf = mlflow.pyfunc.spark_udf(spark, uri)
    frame = spark.createDataFrame(papers, "id string, title string, abstract string, keywords array<string>")
    rows = (
        frame.coalesce(1).select(udf("title", "abstract", "keywords").alias("row")).select("row.*").collect()
    )
    # MLflow's UDF casts a column that is not all null to NumPy's bool.
    cast = [row | {"id": "", "familiar": bool(row["familiar"])} for row in expected]
    assert [row.asDict(True) | {"id": ""} for row in rows] == cast


def test_the_logged_model_behind_mlflows_server(logged):
    uri, papers, expected = logged
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(body):
        address = f"http://127.0.0.1:{port}/invocations"
        headers = {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(address, json.dumps(body).encode(), headers)
        ) as reply:
            return json.load(reply)["predictions"]

    command = f"mlflow models serve -m {uri} --env-manager local --host 127.0.0.1 --port {port}".split()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = psutil.Popen(command, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 240
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.5)
        assert ask({"dataframe_records": papers}) == expected
        texts = ["Colouring planar graphs", "Wolves and their prey"]
        for inputs in (texts, [{"title": text} for text in texts]):
            assert ask({"inputs": inputs}) == hmltc.load(uri).predict(inputs).to_pylist()
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
