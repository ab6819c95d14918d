"""Recording a job as an MLflow run. Tracking never stops the work: a failure costs one warning.

MLflow takes seconds to start, so a child process talks to it while the job goes on. A thread would not do: MLflow
imports pyspark, pandas and more as it goes, and when two threads import one package, either may get half of it.
"""

import json
import logging
import os
import select
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hmltc.core.errors import describe_failure
from hmltc.core.redaction import redact
from hmltc.core.storage import Location
from hmltc.tracking import recorder
from hmltc.tracking.recorder import Receipt, Recorder, as_metrics, as_params

log = logging.getLogger(__name__)

_WAIT_AFTER_FAILURE_SECONDS = 15


class _RecorderProcess:
    """It serves all the runs of this process, and ends when its input does."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", recorder.__name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if log.isEnabledFor(logging.DEBUG) else subprocess.DEVNULL,
            process_group=0,  # It outlasts a Ctrl-C, to record it.
        )

    def send(self, run: str, method: str, arguments: Mapping[str, Any]) -> None:
        assert self._process.stdin is not None
        with self._lock, suppress(OSError, ValueError):  # If the process has gone, `finish` says so.
            self._process.stdin.write(json.dumps([run, method, arguments]).encode() + b"\n")
            self._process.stdin.flush()

    def finish(self, run: str, status: str, reason: str | None) -> Receipt:
        receipts = self._process.stdout
        assert receipts is not None
        timeout = None if status == "FINISHED" else _WAIT_AFTER_FAILURE_SECONDS
        line = b""
        with self._lock:
            try:
                self.send(run, "finish", {"status": status, "reason": reason})
                if select.select([receipts], [], [], timeout)[0]:
                    line = receipts.readline()
            finally:
                if not line:
                    self._abandon()
        return json.loads(line) if line else Receipt(run_id=None, failure="It has given no answer yet.")

    def _abandon(self) -> None:
        """Leave it to finish alone, since a late receipt would pass for the next run's."""
        assert self._process.stdin is not None
        _recorder_process.cache_clear()
        with suppress(OSError):
            self._process.stdin.close()


@cache
def _recorder_process() -> _RecorderProcess:
    return _RecorderProcess()


def _needs_this_process() -> bool:
    """A program that imported MLflow may have configured it, and on Databricks the process holds the login."""
    return "mlflow" in sys.modules or "DATABRICKS_RUNTIME_VERSION" in os.environ or not _has_mlflow()


def _has_mlflow() -> bool:
    return "mlflow" in sys.modules or find_spec("mlflow") is not None


class Run:
    """A run under way. Its `id` is known once it has ended."""

    def __init__(self, job: str, name: str) -> None:
        self.id: str | None = None
        self._key = uuid.uuid4().hex
        self._recorder = Recorder() if _needs_this_process() else _recorder_process()
        if isinstance(self._recorder, _RecorderProcess):
            self._send("start", folder=str(Path.cwd()), environment=dict(os.environ))
        self._send("begin", job=job, name=name)

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        self._send("values", settings=as_params(settings), metrics={})

    def log_metrics(self, values: Mapping[str, Any]) -> None:
        """Log the numbers among these values, however deep they are nested."""
        self._send("values", settings={}, metrics=as_metrics(values))

    def log_dataset(self, name: str, digest: str, context: str, papers: int | None = None) -> None:
        """Fill MLflow's Dataset column. The same papers must have the same digest, wherever they were read."""
        self._send("dataset", name=name, digest=digest, context=context, papers=papers)

    def log_text(self, name: str, text: str) -> None:
        self._send("text", file=name, text=text)

    def log_json(self, name: str, value: Any) -> None:
        self.log_text(name, json.dumps(value, indent=1, ensure_ascii=False))

    def log_model(self, folder: Location) -> None:
        self._send("model", folder=asdict(folder))

    def log_child(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, Any],
        job: str = "fit",
        json_files: Mapping[str, Any] | None = None,
        failure: str | None = None,
    ) -> None:
        values = {"settings": as_params(settings), "metrics": as_metrics(metrics)}
        self._send("child", job=job, name=name, **values, json_files=json_files or {}, failure=failure)

    def end(self, status: str, reason: str | None = None) -> None:
        if isinstance(self._recorder, Recorder):
            receipt = self._recorder.finish(status, reason)
        else:
            receipt = self._recorder.finish(self._key, status, reason)
        self.id = receipt["run_id"]
        # hmltc-skinny has no MLflow, which only a user who has named a store will miss.
        if receipt["failure"] is not None and (_has_mlflow() or "MLFLOW_TRACKING_URI" in os.environ):
            log.warning("MLflow did not record this run in full; the work goes on. %s", receipt["failure"])

    def _send(self, method: str, /, **arguments: Any) -> None:
        if isinstance(self._recorder, Recorder):
            self._recorder.call(method, arguments)
        else:
            self._recorder.send(self._key, method, arguments)


def short_name(path: object) -> str:
    """A path's last two parts, since the last alone is most often `corpus`, `model` or `index`."""
    return "/".join(redact(str(path)).rstrip("/").split("/")[-2:])


@contextmanager
def tracked(job: str, settings: Mapping[str, Any], about: str = "") -> Iterator[Run]:
    """Record the work within as a run, named by its job and by `about`, or else by the setting `out`."""
    about = about or short_name(settings.get("out", ""))
    run = Run(job, f"{job} {about}".strip())
    run.log_settings(settings)
    try:
        yield run
    except BaseException as error:
        run.end("FAILED" if isinstance(error, Exception) else "KILLED", describe_failure(error))
        raise
    run.end("FINISHED")
