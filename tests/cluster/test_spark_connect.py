"""The Spark jobs through a Spark Connect server, whose Python has the libraries but not hmltc."""

import json
import sys
from pathlib import Path

import pyspark
import pytest

pytestmark = pytest.mark.cluster
SPARK_HOME = Path(pyspark.__file__).parent


@pytest.fixture(scope="module")
def server(site, node_python):
    if not list(SPARK_HOME.glob("jars/spark-connect_*")):
        pytest.skip("this pyspark comes without the Connect server")
    port = site.free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.log.level": "WARN",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
    }
    process = site.start(
        "connect",
        *(SPARK_HOME / "bin/spark-submit", "--master", "local[2]"),
        *(word for key, value in settings.items() for word in ("--conf", f"{key}={value}")),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
        SPARK_HOME=str(SPARK_HOME),
        PYSPARK_PYTHON=str(node_python),
        PYTHONPATH="",
        JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    )
    site.wait_for_port(process, port)
    return f"sc://127.0.0.1:{port}"


def test_every_job_works(site, server):
    """In a process of its own, since PySpark cannot mix classic and Connect sessions."""
    files = [Path(__file__).parents[1] / f"engines/spark/test_{name}.py" for name in ("flow", "tables")]
    site.run("flow", sys.executable, "-m", "pytest", "-v", "--tb=short", *files, HMLTC_TEST_CONNECT=server)


def test_a_command_finds_the_server_by_its_variable(site, server, sample, sample_rows):
    line = ("prepare", sample / "papers.jsonl", "--taxonomy", sample / "taxonomy.tsv", "--out", "corpus")
    # With no Java, no session of its own could stand in for the server.
    site.run("prepare", sys.executable, "-m", "hmltc", *line, SPARK_REMOTE=server, JAVA_HOME="/absent")
    manifest = json.loads((site.folder / "corpus/manifest.json").read_text())
    assert manifest["counts"]["kept"] == len(sample_rows)
