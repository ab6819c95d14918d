"""Training on two Ray nodes that want a token and do not have hmltc, recorded in an MLflow server."""

import secrets

import pytest

import hmltc

pytestmark = pytest.mark.cluster


def training(corpus, out, workers=2):
    return ("train", corpus, "--recipe", "fast", "--workers", workers, "--out", out)


def assert_trained(folder, recorded, sample_rows):
    classifier = hmltc.load(folder)
    best = [row["ranking"][0] for row in classifier.predict(sample_rows).to_pylist()]
    assert sum(topic in row["labels"] for topic, row in zip(best, sample_rows, strict=True)) > len(best) / 2
    (run,) = [run for run in recorded("train") if run.data.params["out"] == str(folder)]
    assert (run.info.status, run.data.params["fingerprint"]) == ("FINISHED", classifier.fingerprint)
    assert "hmltc.model_uri" in run.data.tags


def test_training_spans_both_nodes(site, corpus, tracking, address, recorded, sample_rows):
    site.run("train", "hmltc", *training(corpus, "model"), RAY_ADDRESS=address)
    assert_trained(site.folder / "model", recorded, sample_rows)


def test_a_submitted_job_trains_and_gives_its_exit_code(
    site, corpus, tracking, address, recorded, sample_rows
):
    if "RAY_API_SERVER_ADDRESS" not in site.env:
        pytest.skip("Ray's job server needs: pip install 'ray[default]'")
    out = site.folder / "a $model; named 'oddly'"
    site.job("submit", "ray-submit.sh", *training(corpus, out))
    assert_trained(out, recorded, sample_rows)
    assert "absent" in site.job("bad", "ray-submit.sh", *training(site.folder / "absent", out), code=3)


def test_more_workers_than_fit_are_refused(site, corpus, address):
    output = site.run("many", "hmltc", *training(corpus, "many", 3), code=5, RAY_ADDRESS=address)
    assert "2 CPUs and 0 GPUs on 2 nodes" in output


def test_a_wrong_token_is_named(site, corpus, address):
    env = {"RAY_ADDRESS": address, "RAY_AUTH_TOKEN": secrets.token_hex()}
    assert "RAY_AUTH_TOKEN" in site.run("token", "hmltc", *training(corpus, "token"), code=5, **env)


def test_a_head_that_is_down_ends_the_job(site, corpus):
    env = {"RAY_ADDRESS": f"127.0.0.1:{site.free_port()}"}
    assert "No Ray cluster answers" in site.run("down", "hmltc", *training(corpus, "down"), code=5, **env)
