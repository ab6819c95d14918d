"""Real servers on loopback, and a Python for their nodes that has the libraries but not hmltc."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from pyarrow import fs

JOBS = Path(__file__).parents[2] / "jobs"
KEYS = {"AWS_ACCESS_KEY_ID": "library", "AWS_SECRET_ACCESS_KEY": "made-up-for-this-test"}
HAS_JOB_SERVER = bool(find_spec("aiohttp_cors") and find_spec("opencensus"))


class Site:
    """A scratch folder, the environment of all that runs in it, and the processes started there."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        # Without this file, Ray probes the clouds' metadata addresses.
        (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")} | {
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "OMP_NUM_THREADS": "1",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }

    def start(self, name, *command, **env):
        """Start a process, whose output goes to NAME.log."""
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, cwd=self.folder, env=self.env | env
            )
        self.started.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def run(self, name, *command, code=0, **env):
        """Run a command that must end with this code, and give its output."""
        assert self.start(name, *command, **env).wait(900) == code, self.log(name)[-4000:]
        return self.log(name)

    def job(self, name, script, *arguments, **options):
        return self.run(name, JOBS / script, *arguments, **options)

    def start_job(self, name, script, *arguments, **env):
        return self.start(name, JOBS / script, *arguments, **env)

    def wait(self, process, is_ready, seconds=600):
        deadline = time.monotonic() + seconds
        while not is_ready():
            assert process.poll() is None, f"{process.args} ended; its log is in {self.folder}"
            assert time.monotonic() < deadline, f"{process.args} is not ready; its log is in {self.folder}"
            time.sleep(0.3)

    def wait_for_port(self, process, port):
        def is_open():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        self.wait(process, is_open)

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    def close(self):
        for process in (process for process in reversed(self.started) if process.poll() is None):
            for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
                with suppress(psutil.NoSuchProcess):
                    member.send_signal(signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    made.close()


@pytest.fixture(scope="module")
def node_python(site):
    """An editable install works through a .pth file, and Python reads none in a folder that a .pth names."""
    venv.create(site.folder / "node", symlinks=True)
    libraries = next((site.folder / "node").glob("lib/*/site-packages"))
    (libraries / "libraries.pth").write_text(sysconfig.get_path("purelib") + "\n")
    python = site.folder / "node/bin/python"
    assert "No module named 'hmltc'" in site.run("bare", python, "-c", "import hmltc", code=1, PYTHONPATH="")
    return python


@pytest.fixture(scope="module")
def tracking(site):
    """A client of an `mlflow server` that keeps the artifacts too, and that every job of the site uses."""
    from mlflow import MlflowClient

    port = site.free_port()
    server = site.start(
        "mlflow",
        *("mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1),
        *("--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", "artifacts"),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    site.wait_for_port(server, port)
    uri = site.env["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    return MlflowClient(uri, uri)


@pytest.fixture(scope="module")
def recorded(tracking):
    def runs(job):
        experiment = tracking.get_experiment_by_name("hmltc").experiment_id
        return tracking.search_runs([experiment], f"tags.`hmltc.job` = '{job}'")

    return runs


@pytest.fixture(scope="module")
def s3(site):
    """Gives the URI of a key in a new bucket."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH; conda-forge has it")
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
def address(site, node_python):
    """That of a Ray cluster of two nodes, which want a token and do not have hmltc."""
    port = site.free_port()
    job_port = site.free_port()
    site.env |= {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "GLOO_SOCKET_IFNAME": "lo",
        "RAY_worker_niceness": "0",  # At Ray's own 15, workers starve on a machine that is busy.
    }
    if HAS_JOB_SERVER:
        site.env["RAY_API_SERVER_ADDRESS"] = f"http://127.0.0.1:{job_port}"
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as temp:
        site.env["RAY_TMPDIR"] = temp
        script = Path(__file__).with_name("ray_nodes.py")
        ports = [port, job_port][: 1 + HAS_JOB_SERVER]
        path = f"{node_python.parent}{os.pathsep}{site.env['PATH']}"
        nodes = site.start("nodes", node_python, script, *ports, PATH=path)
        site.wait(nodes, lambda: "both nodes are up" in site.log("nodes"))
        yield f"127.0.0.1:{port}"
        site.close()
