"""One Spark session, one MLflow store, and one small corpus and model, shared by all tests."""

import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import hmltc
from hmltc.cli import execute

pytest.register_assert_rewrite("support")

logging.getLogger(
    "hmltc.core.compiled"
).disabled = True  # What a command prints must not depend on the cache.

settings.register_profile("hmltc", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("hmltc")

SAMPLE = Path(hmltc.__file__).parent / "sample"
SHARED = Path(__file__).parent.parent.parent / "shared"
OUTSIDE_ADDRESSES = (
    "RAY_ADDRESS",
    "SPARK_REMOTE",
    "MLFLOW_REGISTRY_URI",
    "MLFLOW_EXPERIMENT_NAME",
    "MLFLOW_EXPERIMENT_ID",
)
ENGINE_FIXTURES = {"spark", "ray_cluster", "mlflow_client", "browser", "cold_cli"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts an engine without one of these fixtures, or trains for long, has the mark itself."""
    for item in items:
        if ENGINE_FIXTURES & set(item.fixturenames):
            item.add_marker("engine")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test reaches a cluster or a tracking server that the developer's shell names."""
    with pytest.MonkeyPatch.context() as patch:
        for name in OUTSIDE_ADDRESSES:
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("HMLTC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the folder of real data is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def sample_rows():
    return [json.loads(line) for line in (SAMPLE / "papers.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def spark():
    from hmltc.engines.spark.session import get_session

    session = get_session()
    session.conf.set("spark.sql.shuffle.partitions", "2")
    return session


@pytest.fixture(scope="module")
def ray_cluster():
    """A Ray that the caller started, as far as hmltc can tell."""
    from hmltc.engines.ray.cluster import connected

    with connected():
        yield


@pytest.fixture(scope="session")
def mlflow_client():
    from hmltc.tracking.mlflow_client import open_store

    return open_store()[0]


@pytest.fixture(scope="session")
def corpus(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "corpus"
    hmltc.prepare(SAMPLE / "papers.jsonl", taxonomy=SAMPLE / "taxonomy.tsv", out=folder)
    return folder


@pytest.fixture(scope="session")
def mined(corpus):
    hmltc.mine_concepts(corpus, out=corpus.parent / "concepts")
    return corpus.parent / "concepts"


@pytest.fixture(scope="session")
def model(corpus):
    hmltc.train(corpus, out=corpus.parent / "model", recipe="fast", local=True)
    return corpus.parent / "model"


@pytest.fixture(scope="session")
def write_jsonl():
    def write(path, rows):
        path.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
        return path

    return write


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process, which has Spark running already."""

    def run(*arguments):
        capsys.readouterr()
        code = execute([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def cold_cli():
    """Run a command line in a new process. Gives the outcome, and the top-level packages that it imported."""
    script = (
        "import atexit, logging, sys; from hmltc.cli import main\n"
        "logging.getLogger('hmltc.core.compiled').disabled = True\n"
        "atexit.register(lambda: print('\\nimported', *{m.split('.')[0] for m in sys.modules}, file=sys.stderr))\n"
        "main()"
    )

    def run(*arguments, stdin="", env=None):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=os.environ | (env or {})
        )
        err, _, imported = done.stderr.rpartition("\nimported ")
        return Outcome(done.returncode, done.stdout, err), set(imported.split())

    return run
