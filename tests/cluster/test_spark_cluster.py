"""The Spark jobs under spark-submit, on a standalone master with two workers, recorded in an MLflow server."""

import json
import shutil
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import hmltc
from hmltc.core.locks import lock
from hmltc.core.storage import Location
from hmltc.index.index_versions import Version

pytestmark = pytest.mark.cluster
CHAMPION = "models:/subjects@champion"
OPTIONS = "--executor-memory 600m --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2"


@pytest.fixture(scope="module")
def cluster(site, node_python):
    import pyspark

    libraries = next(node_python.parents[1].glob("lib/*/site-packages"))
    shutil.copy(Path(__file__).with_name("executor_probe.py"), libraries / "sitecustomize.py")
    home = Path(pyspark.__file__).parent
    port = site.free_port()
    master = f"spark://127.0.0.1:{port}"
    site.env |= {
        "SPARK_HOME": str(home),
        "SPARK_MASTER": master,
        "SPARK_OPTIONS": OPTIONS,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": str(node_python),
        "PYSPARK_DRIVER_PYTHON": "python",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }

    def daemon(name, kind, *arguments):
        command = (home / "bin/spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1")
        env = {
            "PROBE": str(site.folder),
            "SPARK_LOCAL_DIRS": str(site.folder / name),
            "SPARK_SCALA_VERSION": "2.13",
        }
        return site.start(name, *command, "--webui-port", site.free_port(), *arguments, **env)

    site.wait_for_port(daemon("master", "master.Master", "--port", port), port)
    for name in ("worker-1", "worker-2"):
        daemon(
            name, "worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", site.folder / name, master
        )


@pytest.fixture(scope="module")
def snapshot(site, sample_rows, write_jsonl):
    (folder := site.folder / "snapshot").mkdir()
    for part in range(4):
        write_jsonl(folder / f"{part}.jsonl", sample_rows[part::4])
    return folder


@pytest.fixture(scope="module")
def prepared(site, cluster, tracking, snapshot, sample):
    site.job(
        "prepare",
        "spark-submit.sh",
        "prepare",
        snapshot,
        "--taxonomy",
        sample / "taxonomy.tsv",
        "--out",
        "corpus",
    )
    return site.folder / "corpus"


@pytest.fixture(scope="module")
def champion(site, prepared, tracking, recorded):
    """The model's classifier. The only copy that is left is the MLflow server's."""
    site.run("train", "hmltc", "train", prepared, "--recipe", "fast", "--local", "--out", "model")
    tracking.create_registered_model("subjects")
    uri = recorded("train")[0].data.tags["hmltc.model_uri"]
    version = tracking.create_model_version("subjects", uri, model_id=uri.removeprefix("models:/"))
    tracking.set_registered_model_alias("subjects", "champion", version.version)
    return hmltc.load((site.folder / "model").rename(site.folder / "model-moved"))


def assert_as_in_process(rows, classifier, sample_rows):
    expected = sorted(classifier.predict(sample_rows).to_pylist(), key=lambda row: row["id"])
    rows = sorted(rows, key=lambda row: row["id"])
    assert [row["id"] for row in rows] == [row["id"] for row in expected]
    for row, wanted in zip(rows, expected, strict=True):
        scores = [{topic["id"]: topic["score"] for topic in each["topics"]} for each in (row, wanted)]
        assert scores[0] == pytest.approx(scores[1], abs=2e-4)
        assert row["ranking"] == wanted["ranking"]


def test_prepare_keeps_every_paper_once(prepared, sample_rows, recorded):
    ids = pq.read_table(prepared / "papers")["id"].to_pylist()
    assert sorted(ids) == sorted(row["id"] for row in sample_rows)
    assert [run.info.status for run in recorded("prepare")] == ["FINISHED"]


def kill_the_executor_held_at(moment, site, driver):
    site.wait(driver, lambda: list(site.folder.glob(f"{moment}.held.*")))
    task = psutil.Process(int(next(site.folder.glob(f"{moment}.held.*")).suffix[1:]))
    executor = next(parent for parent in task.parents() if parent.name() == "java")
    assert any("CoarseGrainedExecutorBackend" in word for word in executor.cmdline())
    executor.kill()


def test_killed_executors_lose_and_double_nothing(site, champion, snapshot, sample_rows, recorded):
    for moment in ("scoring", "written"):
        (site.folder / f"{moment}.armed").touch()
    driver = site.start_job("killed", "spark-submit.sh", "classify", CHAMPION, snapshot, "--out", "survivor")
    for moment in ("scoring", "written"):
        kill_the_executor_held_at(moment, site, driver)
    assert driver.wait(900) == 0, site.log("killed")[-4000:]

    # Every file in the folder is read, and not only those that the manifest lists.
    rows = pq.read_table(Version.current(site.folder / "survivor").folder.path + "/rows")
    assert_as_in_process(rows.to_pylist(), champion, sample_rows)
    assert recorded("classify")[0].data.metrics["counts.read"] == len(sample_rows)
    loads = [json.loads(line) for line in (site.folder / "loads.jsonl").read_text().splitlines()]
    assert len(loads) >= 2
    for load in loads:
        worker = site.folder / Path(load["package"]).relative_to(site.folder).parts[0]
        assert worker.name in ("worker-1", "worker-2")
        assert "hmltc-package.zip" in load["package"]
        assert Path(load["model"]).resolve().is_relative_to(worker)


def test_the_nightly_script_classifies_and_exports(site, champion, snapshot, sample_rows, recorded):
    site.job("nightly", "nightly.sh", CHAMPION, snapshot, "index", "jsonl", "exports")
    (export,) = (site.folder / "exports").glob("*.jsonl")
    assert_as_in_process(map(json.loads, export.read_text().splitlines()), champion, sample_rows)
    assert [run.info.status for run in recorded("export")] == ["FINISHED"]


def prepare_fails(site, sample, name, code, papers="papers.jsonl", **env):
    arguments = ("prepare", sample / papers, "--taxonomy", sample / "taxonomy.tsv", "--out", name)
    output = site.job(name, "spark-submit.sh", *arguments, code=code, **env)
    assert "Traceback" not in output
    return output


def test_exit_codes_come_through_spark_submit(site, cluster, sample):
    site.job("usage", "spark-submit.sh", "classify", code=2)
    assert "absent.jsonl" in prepare_fails(site, sample, "input", 3, "absent.jsonl")
    (site.folder / "busy").mkdir()
    with lock(Location.of(site.folder / "busy")):
        assert "Another run" in prepare_fails(site, sample, "busy", 4)


def test_executors_that_never_come_end_the_job(site, cluster, sample):
    options = "--executor-memory 64g --conf spark.ui.enabled=false --conf spark.hmltc.executorWaitSeconds=3"
    assert "no executor for 3 s" in prepare_fails(site, sample, "starved", 5, SPARK_OPTIONS=options)


def test_a_master_that_is_down_ends_the_job(site, sample):
    master = f"spark://127.0.0.1:{site.free_port()}"
    assert "Check that the master is up" in prepare_fails(site, sample, "down", 5, SPARK_MASTER=master)
