import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import hmltc

JOB = """
import logging, sys, threading
from hmltc.tracking.runs import tracked
logging.basicConfig()
with tracked("job", {"setting": 1}) as run:
    run.log_metrics({"counts": {"read": 3}})
    run.log_dataset("papers", "abc", "training", 3)
    # A thread that imports MLflow races the job's own imports.
    assert "mlflow" not in sys.modules and threading.active_count() == 1
print("done")
"""


def start(uri, job=JOB):
    environment = os.environ | {"MLFLOW_TRACKING_URI": uri, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    return subprocess.Popen(
        [sys.executable, "-c", job],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.engine
def test_two_jobs_on_a_new_store_are_both_recorded(tmp_path):
    jobs = [start(f"sqlite:///{tmp_path}/new.db") for _ in range(2)]
    assert [job.communicate() for job in jobs] == [("done\n", "")] * 2
    with sqlite3.connect(tmp_path / "new.db") as store:
        assert store.execute("select status from runs").fetchall() == [("FINISHED",)] * 2
        assert store.execute("select key, value from metrics").fetchall() == [("counts.read", 3)] * 2
        assert store.execute("select name, digest from datasets").fetchall() == [("papers", "abc")]


@pytest.mark.engine
def test_a_server_that_is_down_costs_one_warning():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # The port is ours, and nothing listens on it.
        out, err = start(f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}").communicate()
    assert (out, err.count("MLflow did not record"), "Traceback" in err) == ("done\n", 1, False)
    assert "hunter2" not in err


@pytest.mark.engine
def test_a_run_that_fails_or_is_killed_says_why(tmp_path):
    job = """
import contextlib, os
from hmltc.tracking.runs import tracked
with contextlib.suppress(KeyError), tracked("train", {"out": "/data/mesh/model"}):
    raise KeyError("s3://me:hunter2@bucket/x")
with tracked("classify", {}, "tonight"):
    os.kill(os.getpid(), 9)
"""
    start(f"sqlite:///{tmp_path}/runs.db", job).communicate()
    query = "select name, status, value from runs natural join tags where key = 'hmltc.error' and end_time"
    deadline = time.monotonic() + 120
    runs = []
    while len(runs) < 2 and time.monotonic() < deadline:  # The recorder outlives the job.
        time.sleep(0.1)
        with suppress(sqlite3.OperationalError), sqlite3.connect(tmp_path / "runs.db") as store:
            runs = store.execute(query).fetchall()
    killed, failed = sorted(runs)
    assert failed == ("train mesh/model", "FAILED", "KeyError: 's3://bucket/x'")
    assert killed[:2] == ("classify tonight", "KILLED")


@pytest.mark.engine
def test_a_busy_server_is_asked_again_and_one_that_refuses_our_host_name_is_explained(monkeypatch):
    statuses = [429, 429, 429, 403]

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b"Invalid Host header - possible DNS rebinding attack detected")

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
        with pytest.raises(hmltc.ClusterError, match="--allowed-hosts"):
            hmltc.load("models:/subjects@champion")
        server.shutdown()
