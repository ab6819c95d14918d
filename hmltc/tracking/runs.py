"""Recording a job as an MLflow run. Tracking never stops the work: a failure costs one warning."""

import json
import logging
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hmltc import __version__
from hmltc.core.storage import Location
from hmltc.tracking.mlflow_client import is_databricks, open_store
from hmltc.tracking.models import log_model

log = logging.getLogger(__name__)


class Run:
    """Calls are carried out in order on a thread of their own, so that a slow store holds up nothing."""

    def __init__(self, job: str, settings: Mapping[str, Any], tags: Mapping[str, str]) -> None:
        self.id: str | None = None
        self._calls: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._calls.put(lambda: self._begin(job, tags))
        self.log_settings(settings)
        self._thread.start()

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        self._calls.put(lambda: self._client.log_batch(self.id, params=_params(settings)))

    def log_metrics(self, values: Mapping[str, Any]) -> None:
        """Log the numbers among these values, however deep they are nested."""
        self._calls.put(lambda: self._client.log_batch(self.id, metrics=_metrics(values)))

    def log_text(self, name: str, text: str) -> None:
        self._calls.put(lambda: self._client.log_text(self.id, text, name))

    def log_json(self, name: str, value: Any) -> None:
        self.log_text(name, json.dumps(value, indent=1, ensure_ascii=False))

    def log_model(self, folder: Location) -> None:
        def record() -> None:
            typed_inputs = is_databricks(self._client.tracking_uri)  # so that its user can register it there
            log_model(self._client, str(self.id), folder, typed_inputs=typed_inputs)

        self._calls.put(record)

    def log_child(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, Any],
        job: str = "fit",
        json_files: Mapping[str, Any] | None = None,
        status: str = "FINISHED",
    ) -> None:
        def record() -> None:
            tags = {"mlflow.parentRunId": self.id, "hmltc.job": job}
            child = self._client.create_run(self._experiment, tags=tags, run_name=name[:250]).info.run_id
            log_values(self._client, child, settings, metrics)
            for file, value in (json_files or {}).items():
                self._client.log_dict(child, value, file)
            self._client.set_terminated(child, status)

        self._calls.put(record)

    def end(self, status: str) -> None:
        self._calls.put(lambda: self._client.set_terminated(self.id, status))
        self._calls.put(None)
        self._thread.join(None if status == "FINISHED" else 15)

    def _begin(self, job: str, tags: Mapping[str, str]) -> None:
        self._client, self._experiment = open_store()
        tags = {"hmltc.job": job, "hmltc.version": __version__, **tags}
        self.id = self._client.create_run(self._experiment, tags=tags, run_name=job).info.run_id

    def _serve(self) -> None:
        while call := self._calls.get():
            try:
                call()
            except Exception as error:
                log.warning("MLflow did not record this run in full; the work goes on. %.200s", error)
                log.debug("The tracking failure in full:", exc_info=True)
                return


@contextmanager
def tracked(job: str, settings: Mapping[str, Any], tags: Mapping[str, str] | None = None) -> Iterator[Run]:
    run = Run(job, settings, tags or {})
    try:
        yield run
    except BaseException as error:
        run.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    run.end("FINISHED")


def log_values(client: Any, run_id: str, settings: Mapping[str, Any], metrics: Mapping[str, Any]) -> None:
    client.log_batch(run_id, metrics=_metrics(metrics), params=_params(settings))


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w.\- ]|\.(?=\.)", "_", key)
        yield from _flat(value, f"{name}.") if isinstance(value, Mapping) else [(name[:250], value)]


def _params(settings: Mapping[str, Any]) -> list[Any]:
    from mlflow.entities import Param

    return [Param(key, str(value)[:6000]) for key, value in _flat(settings) if value is not None]


def _metrics(values: Mapping[str, Any]) -> list[Any]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    return [Metric(key, float(value), now, 0) for key, value in _flat(values) if type(value) in (int, float)]
