"""The contract of storage, a whole night and the lease on a real S3 server: SeaweedFS."""

import json
import sys
import time
import uuid

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support.storage_contract import StorageContract

import hmltc
from hmltc.core import locks
from hmltc.core.storage import Location
from hmltc.data.readers.delta_log import storage_options

pytestmark = pytest.mark.cluster
LEASE = 6
HOLDER = f"""
import sys, time
from hmltc.core import folders, locks, storage
locks.LEASE_SECONDS = {LEASE}
with folders.hold(storage.Location.of(sys.argv[1]), "model"):
    print("holding", flush=True)
    time.sleep(600)
"""
NIGHTS = """
import sys, hmltc
s3 = sys.argv[1].format
hmltc.prepare(s3("in/papers.jsonl"), taxonomy=s3("in/taxonomy.tsv"), out=s3("corpus"))
hmltc.train(s3("corpus"), out=s3("model"), recipe="fast", local=True)
for night in ("papers", "second"):
    hmltc.classify(s3("model"), s3(f"in/{night}.jsonl"), out=s3("index"))
    hmltc.export(s3("index"), to="jsonl", out=s3(f"exports/{night}.jsonl"))
"""


class TestSeaweedFs(StorageContract):
    @pytest.fixture
    def root(self, s3):
        return Location.of(s3(uuid.uuid4().hex))


def test_a_delta_table(s3):
    table = Location.of(s3("lake/papers"))
    options = storage_options(table)
    write_deltalake(str(table), pa.table({"id": ["a", "b"], "title": ["A", "B"]}), storage_options=options)
    DeltaTable(str(table), storage_options=options).delete("id = 'a'")
    assert hmltc.read(s3("lake/papers")).ids.to_pylist() == ["b"]


def test_two_nights_with_everything_on_s3(site, s3, sample, sample_rows):
    def exported(name):
        lines = Location.of(s3(f"exports/{name}.jsonl")).read_bytes().splitlines()
        return {row["id"]: row for row in map(json.loads, lines)}

    Location.of(sample).copy_to(Location.of(s3("in")))
    revised = sample_rows[1] | {"abstract": "Colouring planar graphs."}
    second_night = "\n".join(map(json.dumps, [revised, *sample_rows[2:]]))
    Location.of(s3("in/second.jsonl")).write_bytes(second_night.encode())
    # A Spark of its own, since workers get the keys from the environment in which Spark started.
    site.run("nights", sys.executable, "-c", NIGHTS, s3("{}").replace("s3:", "s3a:"))

    classifier = hmltc.load(s3("model"))
    rankings = {row["id"]: row["ranking"] for row in classifier.predict(sample_rows).to_pylist()}
    assert {id_: row["ranking"] for id_, row in exported("papers").items()} == rankings
    second = exported("second")
    assert second.keys() == rankings.keys() - {sample_rows[0]["id"]}
    assert second[revised["id"]]["ranking"] == classifier.predict([revised])["ranking"][0].as_py()
    left = [file.path for name in ("corpus", "model", "index") for file in Location.of(s3(name)).files()]
    assert not [path for path in left if "_work" in path or locks.LOCK in path or path.endswith(".tmp")]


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


def test_a_missing_key_is_bad_input(s3, model, cli, tmp_path):
    outcome = cli("classify", model, s3("absent.jsonl"), "--out", tmp_path / "index")
    assert (outcome.code, "s3://library/absent.jsonl" in outcome.err) == (3, True), outcome.err
