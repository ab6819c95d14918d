"""Reading from MLflow. Here, unlike in a job's own record, a failure ends the command."""

import json
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmltc.core.errors import ClusterError, HmltcError, InputError
from hmltc.core.libraries import libraries_explained
from hmltc.core.redaction import redact
from hmltc.tracking.mlflow_client import open_client

_MISSING = ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND", "INVALID_PARAMETER_VALUE")


@contextmanager
def required(purpose: str) -> Iterator[None]:
    """Turn whatever MLflow, its database or its artifact store raises into a clear error."""
    try:
        with libraries_explained():
            yield
    except HmltcError:
        raise
    except Exception as error:
        if is_missing(error):
            raise InputError(f"MLflow cannot {purpose}: {error}") from None
        raise ClusterError(f"MLflow cannot {purpose}. {explain_failure(error)}") from None


def explain_failure(error: Exception) -> str:
    """What to do about it, and then MLflow's own words."""
    said = redact(str(error))  # Before it is cut, which could leave half an address.
    if isinstance(error, ModuleNotFoundError):
        advice = "A library that it needs is not installed."
    elif "Invalid Host header" in said:
        advice = (
            "The server refuses the name in MLFLOW_TRACKING_URI. Start it with --allowed-hosts NAME:PORT."
        )
    elif re.search(r"\b40[13]\b|PERMISSION_DENIED|UNAUTHENTICATED", said):
        advice = "The server refuses access. Check MLFLOW_TRACKING_USERNAME and _PASSWORD, or _TOKEN."
    elif re.search(r"\b429\b", said):
        advice = "The server is too busy. Try later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES."
    else:
        advice = "Check that the store in MLFLOW_TRACKING_URI is up."
    return f"{advice} ({said:.300})"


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
