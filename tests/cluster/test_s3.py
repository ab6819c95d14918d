"""Inputs, models, exports and the lease on a real S3 server: SeaweedFS."""

import json
import shutil
import sys
import time

import pytest
from pyarrow import fs

import hmltc
from hmltc import locks
from hmltc.storage import Location

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(
        not shutil.which("weed"), reason="SeaweedFS's `weed` is not on PATH; conda-forge has it"
    ),
]
KEYS = {"AWS_ACCESS_KEY_ID": "library", "AWS_SECRET_ACCESS_KEY": "made-up-for-this-test"}
LEASE = 6
HOLDER = f"""
import sys, time
from hmltc import folders, locks, storage
locks.LEASE_SECONDS = {LEASE}
with folders.hold(storage.Location.of(sys.argv[1]), "model"):
    print("holding", flush=True)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def s3(site):
    """Gives the URI of a key in a new bucket."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {name: site.free_port() for name in names}
    site.env |= KEYS
    server = site.start(
        "weed",
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={site.folder}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-s3.port.iceberg=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    )
    site.wait_for_port(server, ports["s3.port"])
    options = f"endpoint_override=127.0.0.1:{ports['s3.port']}&scheme=http&region=us-east-1"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in KEYS.items():
            patch.setenv(name, value)
        fs.FileSystem.from_uri(f"s3://library?{options}&allow_bucket_creation=true")[0].create_dir("library")
        yield lambda key: f"s3://library/{key}?{options}"


@pytest.fixture(scope="module")
def stored_model(s3, corpus):
    hmltc.train(corpus, out=s3("model"), recipe="fast", local=True)
    return s3("model")


def test_a_model_is_written_and_loaded(stored_model, model, sample_rows):
    assert hmltc.load(stored_model).predict(sample_rows) == hmltc.load(model).predict(sample_rows)
    left = [file.path for file in Location.of(stored_model).files()]
    assert not [path for path in left if "_work" in path or locks.LOCK in path or path.endswith(".tmp")]


def test_inputs_and_the_model_come_from_s3_and_the_export_goes_there(
    site, s3, stored_model, sample, sample_rows, cli, tmp_path
):
    Location.of(sample / "papers.jsonl").copy_to(Location.of(s3("snapshot/papers.jsonl")))
    # A Spark of its own, since workers get the keys from the environment in which Spark started.
    site.run("classify", "hmltc", "classify", stored_model, s3("snapshot"), "--out", tmp_path / "index")
    for out in (s3("exports/all.jsonl"), tmp_path / "all.jsonl"):
        assert cli("export", tmp_path / "index", "--to", "jsonl", "--out", out, "--json").json
    exported = Location.of(s3("exports/all.jsonl")).read_bytes()
    assert exported == (tmp_path / "all.jsonl").read_bytes()
    assert sorted(json.loads(line)["id"] for line in exported.splitlines()) == sorted(
        r["id"] for r in sample_rows
    )


def test_a_live_lease_blocks_and_a_dead_one_expires(site, s3, corpus, cli, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE)
    holder = site.start("holder", sys.executable, "-c", HOLDER, s3("contested"))
    site.wait(holder, lambda: "holding" in site.log("holder"))
    second = ("train", corpus, "--recipe", "fast", "--local", "--out", s3("contested"))
    time.sleep(LEASE + 2)  # Only a renewed lease is alive by now.
    refused = cli(*second)
    assert (refused.code, f"process {holder.pid}" in refused.err) == (4, True), refused.err
    holder.kill()
    time.sleep(LEASE + 2)
    assert cli(*second).code == 0
    assert not [file for file in Location.of(s3("contested")).children() if file.name.startswith(locks.LOCK)]


@pytest.mark.parametrize("step", ["prepare", "classify"])
def test_without_s3a_spark_stops_at_once_and_leaves_nothing(step, s3, model, sample, cli):
    papers = sample / "papers.jsonl"
    arguments = (papers, "--taxonomy", sample / "taxonomy.tsv") if step == "prepare" else (model, papers)
    outcome = cli(step, *arguments, "--out", s3(step))
    assert (outcome.code, "hadoop-aws" in outcome.err, "java." in outcome.err) == (2, True, False), (
        outcome.err
    )
    assert not Location.of(s3(step)).exists()


def test_a_missing_key_is_bad_input(s3, model, cli, tmp_path):
    outcome = cli("classify", model, s3("absent.jsonl"), "--out", tmp_path / "index")
    assert (outcome.code, "s3://library/absent.jsonl" in outcome.err) == (3, True), outcome.err
