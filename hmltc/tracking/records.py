"""Reading from MLflow. Here, unlike in a job's own record, a failure ends the command."""

import json
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmltc.core.errors import ClusterError, HmltcError, InputError
from hmltc.tracking.mlflow_client import open_client

_MISSING = ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND", "INVALID_PARAMETER_VALUE")


@contextmanager
def required(purpose: str) -> Iterator[None]:
    """Turn whatever MLflow, its database or its artifact store raises into a clear error."""
    try:
        yield
    except HmltcError:
        raise
    except Exception as error:
        if is_missing(error):
            raise InputError(f"MLflow cannot {purpose}: {error}") from None
        raise ClusterError(
            f"MLflow cannot {purpose}. Check that the store in MLFLOW_TRACKING_URI is up. ({error!s:.300})"
        ) from None


def is_missing(error: Exception) -> bool:
    return getattr(error, "error_code", None) in _MISSING


@dataclass(frozen=True)
class Record:
    id: str
    tags: Mapping[str, str]
    settings: Mapping[str, str]
    files: Mapping[str, Any]


def read_run(run_id: str, files: Collection[str]) -> Record:
    """A run, with those of these JSON files that it has."""
    with required(f"give the run {run_id}"), tempfile.TemporaryDirectory(prefix="hmltc-") as scratch:
        client = open_client()
        data = client.get_run(run_id).data
        found = {
            file.path: json.loads(Path(client.download_artifacts(run_id, file.path, scratch)).read_bytes())
            for file in client.list_artifacts(run_id)
            if file.path in files
        }
    return Record(run_id, data.tags, data.params, found)
