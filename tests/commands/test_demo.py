"""The whole flow as a new user meets it: a fresh process, with real Spark, Ray Train and MLflow."""

from pathlib import Path

import pytest

from hmltc.commands.flow_config import Flow, read_config
from hmltc.commands.training.choice import check_recipe
from hmltc.core.storage import Location


def test_the_demo_runs_quietly_and_a_rerun_skips_its_steps(cold_cli, cli, spark, mlflow_client, tmp_path):
    outcome, imported = cold_cli("demo", tmp_path / "demo")
    assert outcome.code == 0, outcome.err
    assert {"pyspark", "ray"} <= imported
    experiments = [found.experiment_id for found in mlflow_client.search_experiments()]
    [training] = mlflow_client.search_runs(experiments, f"params.out = '{tmp_path}/demo/model'")
    assert (training.info.run_name, training.info.status) == ("train fast on demo/corpus", "FINISHED")
    assert "hmltc.model_uri" in training.data.tags
    assert [line for line in outcome.err.splitlines() if line and not line.startswith(("[", "Recipe"))] == []
    assert "Next, try" in outcome.out
    assert len((tmp_path / "demo/topics.jsonl").read_text().splitlines()) == 200

    again = cli("run", tmp_path / "demo/demo.toml", "--json").json
    assert [again[step].get("up_to_date") for step in ("prepare", "train", "classify")] == [True] * 3
    changed = cli(
        "run",
        tmp_path / "demo/demo.toml",
        "--set",
        "train.local=true",
        "--set",
        "train.settings.width=8",
        "--json",
    )
    assert [changed.json[step].get("up_to_date") for step in ("prepare", "train", "classify")] == [
        True,
        None,
        None,
    ]


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[2] / "conf").glob("*.toml")), ids=lambda f: f.name
)
def test_the_files_in_conf_are_valid(file, monkeypatch):
    monkeypatch.setenv("DATA", "/data")
    flow = Flow.parse(read_config(Location.of(file), {}), file.name)
    check_recipe(flow.train.recipe or "auto", flow.train.settings or {})
    assert flow.out.startswith("runs/")
