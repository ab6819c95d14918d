"""From papers that a model has not met to its index's warning, themes and report."""

import json

import numpy as np
import pytest

import hmltc

BAKING = ["flour", "butter", "oven", "dough", "yeast", "sugar", "pastry", "icing"]


@pytest.fixture(scope="module")
def night(model, sample_rows, write_jsonl, tmp_path_factory):
    """The sample's papers with 40 on baking, one of them twice, and one with no text."""
    folder = tmp_path_factory.mktemp("themes")
    rng = np.random.default_rng(0)
    baking = [
        {
            "id": f"cake{n}",
            "abstract": " ".join(f"The {word} is here." for word in rng.permutation(BAKING)[:5]),
        }
        for n in range(40)
    ]
    rows = [*sample_rows, *baking, baking[0] | {"id": "cake again"}, {"id": "empty", "title": ""}]
    papers = write_jsonl(folder / "papers.jsonl", rows)
    return folder / "index", papers, hmltc.classify(model, papers, out=folder / "index")


def test_a_night_of_strange_papers_is_called_foreign(night, mlflow_client):
    index, _, result = night
    drift = result["drift"]
    assert (drift["verdict"], drift["papers"]) == ("foreign", 241)
    assert 41 <= drift["unfamiliar"] <= 44
    assert json.loads((index / "report.json").read_text())["drift"] == drift
    experiments = [found.experiment_id for found in mlflow_client.search_experiments()]
    runs = mlflow_client.search_runs(experiments, "metrics.`drift.papers` = 241")
    assert runs[0].data.metrics["drift.foreign"] == 1


def test_themes_as_json_as_text_and_in_the_report(night, cli, tmp_path):
    index, papers, _ = night
    found = cli("themes", index, papers, "--json").json
    assert (found["papers"], found["sampled"]) == (241, 240)
    theme = found["themes"][0]
    assert {concept["name"] for concept in theme["concepts"]} == set(BAKING)
    assert theme["papers"] == 40
    assert all(paper["id"].startswith("cake") for paper in theme["examples"])
    assert f"1. {theme['name']}: " in cli("themes", index, papers).out
    hmltc.report(index, out=tmp_path / "report.html")
    assert f"<h3>{theme['name']}</h3>" in (tmp_path / "report.html").read_text()


def test_a_sample_does_not_depend_on_the_order_or_repeats_of_the_inputs(night, write_jsonl, tmp_path):
    index, papers, _ = night
    lines = papers.read_text().splitlines()
    other = write_jsonl(
        tmp_path / "other.jsonl", [*reversed(lines), *lines[:50], {"id": "x", "title": "New"}]
    )
    found = hmltc.themes(index, papers, sample=150)
    assert (found["papers"], found["sampled"]) == (241, 150)
    assert 25 <= found["themes"][0]["papers"] <= 55
    assert hmltc.themes(index, other, sample=150) == found


def test_inputs_that_the_index_does_not_hold_are_refused(night, write_jsonl, tmp_path):
    other = write_jsonl(tmp_path / "other.jsonl", [{"id": "x", "title": "New"}])
    with pytest.raises(hmltc.InputError, match="Give the files that classify read"):
        hmltc.themes(night[0], other)


def test_suggest_says_when_a_text_is_unfamiliar(cli, model, sample_rows):
    warning = "unlike the papers that the model learned from"
    assert warning in cli("suggest", model, "Knead the dough, and bake it in a hot oven.").out
    assert warning not in cli("suggest", model, sample_rows[0]["abstract"]).out
    assert cli("suggest", model, "Knead the dough.", "--json").json["familiar"] is False
