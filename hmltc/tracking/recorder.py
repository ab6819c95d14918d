"""The MLflow calls that record runs. `python -m` on this module makes them in a process of their own."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

from hmltc import __version__
from hmltc.core.redaction import redact
from hmltc.core.storage import Location
from hmltc.tracking.mlflow_client import is_databricks, open_store
from hmltc.tracking.models import log_model
from hmltc.tracking.records import explain_failure

_LONGEST_KEY = 250
_LONGEST_VALUE = 5000


class Receipt(TypedDict):
    run_id: str | None
    failure: str | None  # why MLflow did not take all of the run


class Recorder:
    """Each method but `call` and `finish` is one call that `Run` sends. Its arguments are JSON's types."""

    def __init__(self) -> None:
        self._receipt = Receipt(run_id=None, failure=None)

    def call(self, method: str, arguments: Mapping[str, Any]) -> None:
        """After one failure the rest is skipped, since each call would wait for the same dead server."""
        if self._receipt["failure"] is None:
            try:
                getattr(self, method)(**arguments)
            except Exception as error:
                self._receipt["failure"] = explain_failure(error)

    def finish(self, status: str, reason: str | None) -> Receipt:
        self.call("end", {"status": status, "reason": reason})
        return self._receipt

    def begin(self, job: str, name: str) -> None:
        self._client, self._experiment = open_store()
        self._run = create_run(self._client, self._experiment, job, name)
        self._receipt["run_id"] = self._run

    def values(self, settings: Mapping[str, str], metrics: Mapping[str, float]) -> None:
        log_values(self._client, self._run, settings, metrics)

    def dataset(self, name: str, digest: str, context: str, papers: int | None) -> None:
        log_dataset(self._client, self._run, name, digest, context, papers)

    def text(self, file: str, text: str) -> None:
        self._client.log_text(self._run, text, file)

    def model(self, folder: Mapping[str, str]) -> None:
        typed_inputs = is_databricks(self._client.tracking_uri)  # so that its user can register it there
        log_model(self._client, self._run, Location(**folder), typed_inputs=typed_inputs)

    def child(
        self,
        job: str,
        name: str,
        settings: Mapping[str, str],
        metrics: Mapping[str, float],
        json_files: Mapping[str, Any],
        failure: str | None,
    ) -> None:
        child = create_run(self._client, self._experiment, job, name, {"mlflow.parentRunId": self._run})
        log_values(self._client, child, settings, metrics)
        for file, value in json_files.items():
            self._client.log_dict(child, value, file)
        end_run(self._client, child, "FAILED" if failure else "FINISHED", failure)

    def end(self, status: str, reason: str | None) -> None:
        end_run(self._client, self._run, status, reason)


def create_run(
    client: Any, experiment: str, job: str, name: str, tags: Mapping[str, str] | None = None
) -> str:
    tags = {"hmltc.job": job, "hmltc.version": __version__, **(tags or {})}
    return client.create_run(experiment, tags=tags, run_name=redact(name)[:_LONGEST_KEY]).info.run_id


def end_run(client: Any, run_id: str, status: str, reason: str | None = None) -> None:
    if reason:
        reason = redact(reason)[:_LONGEST_VALUE]
        client.set_tag(run_id, "hmltc.error", reason)
        # MLflow shows this tag as Markdown, in which an indented block stays plain text.
        client.set_tag(run_id, "mlflow.note.content", re.sub("(?m)^", "    ", reason)[:_LONGEST_VALUE])
    client.set_terminated(run_id, status)


def log_values(client: Any, run_id: str, settings: Mapping[str, Any], metrics: Mapping[str, Any]) -> None:
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, 0) for key, value in as_metrics(metrics).items()],
        params=[Param(key, value) for key, value in as_params(settings).items()],
    )


def log_dataset(client: Any, run_id: str, name: str, digest: str, context: str, papers: int | None) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag
    from mlflow.exceptions import MlflowException

    profile = None if papers is None else json.dumps({"num_rows": papers})
    dataset = Dataset(
        redact(name)[:_LONGEST_KEY], digest[:32], "code", json.dumps({"tags": {}}), None, profile
    )
    inputs = [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])]
    try:
        client.log_inputs(run_id, inputs)
    except MlflowException:  # Two runs that add a new dataset at once collide. A second try finds it there.
        client.log_inputs(run_id, inputs)


def as_params(settings: Mapping[str, Any]) -> dict[str, str]:
    return {key: redact(str(value))[:_LONGEST_VALUE] for key, value in _flat(settings) if value is not None}


def as_metrics(values: Mapping[str, Any]) -> dict[str, float]:
    """The numbers among these values, however deep they are nested."""
    return {key: float(value) for key, value in _flat(values) if type(value) in (int, float)}


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w.\- ]|\.(?=\.)", "_", key)
        if isinstance(value, Mapping):
            yield from _flat(value, f"{name}.")
        else:
            yield name[:_LONGEST_KEY], value


def _serve() -> None:
    """Take a call a line from standard input, and answer each run's last with its receipt."""
    receipts = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a library prints must not pass for a receipt.
    recorders: dict[str, Recorder] = {}
    for line in sys.stdin:
        if not line.endswith("\n"):  # The job died as it wrote.
            break
        run, method, arguments = json.loads(line)
        if method == "start":
            os.chdir(arguments["folder"])
            os.environ.clear()
            os.environ.update(arguments["environment"])
            recorders[run] = Recorder()
        elif method == "finish":
            receipts.write(json.dumps(recorders.pop(run).finish(**arguments)) + "\n")
        else:
            recorders[run].call(method, arguments)
    for recorder in recorders.values():
        recorder.finish("KILLED", "The job's process ended without a word. It may have run out of memory.")
    os._exit(0)  # Unloading MLflow takes a second.


if __name__ == "__main__":
    _serve()
