"""Opening the tracking store."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

DEFAULT_EXPERIMENT = "hmltc"


def tracking_uri() -> str:
    """The store that the user chose, or else `mlflow.db` here."""
    import mlflow

    if mlflow.is_tracking_uri_set():
        return mlflow.get_tracking_uri()
    return f"sqlite:///{Path('mlflow.db').absolute()}"


def registry_uri(model_name: str) -> str:
    """By MLflow's own rules, under which the registry of a Databricks workspace is Unity Catalog.

    A name that is not CATALOG.SCHEMA.MODEL belongs to the workspace's older registry, unless the user says not.
    """
    import mlflow

    tracking = tracking_uri()
    chosen = mlflow.get_registry_uri()
    is_workspace_name = is_databricks(tracking) and model_name.count(".") != 2
    if is_unity_catalog(chosen) and is_workspace_name and "MLFLOW_REGISTRY_URI" not in os.environ:
        return tracking
    return tracking if chosen == mlflow.get_tracking_uri() else chosen


def is_databricks(uri: str) -> bool:
    return uri.partition(":")[0] == "databricks"


def is_unity_catalog(uri: str) -> bool:
    return uri.partition(":")[0] == "databricks-uc"


def open_client(registry: str | None = None) -> Any:
    """Only who needs the registry names it, since MLflow's search for it asks any Spark session."""
    import mlflow

    logging.getLogger("alembic").setLevel(logging.ERROR)
    uri = tracking_uri()
    with _one_at_a_time(uri):
        return mlflow.MlflowClient(uri, registry or uri)


def open_store(registry: str | None = None) -> tuple[Any, str]:
    """A client, and the id of the experiment that gets hmltc's runs."""
    client = open_client(registry)
    with _one_at_a_time(client.tracking_uri):
        return client, os.environ.get("MLFLOW_EXPERIMENT_ID") or _experiment(client, client.tracking_uri)


def experiment_name(uri: str) -> str:
    """On Databricks, an experiment is named by an absolute path in the workspace."""
    default = f"/Shared/{DEFAULT_EXPERIMENT}" if is_databricks(uri) else DEFAULT_EXPERIMENT
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", default)


def _database(uri: str) -> Path | None:
    return Path(uri.removeprefix("sqlite:///").partition("?")[0]) if uri.startswith("sqlite:///") else None


@contextmanager
def _one_at_a_time(uri: str) -> Iterator[None]:
    """Two processes that both find a new SQLite file would both try to make its tables."""
    if (database := _database(uri)) is None:
        yield
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    with database.with_name(f".{database.name}.lock").open("a") as lock:
        with suppress(OSError):  # A mount may have no flock, and the race is rare.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _experiment(client: Any, uri: str) -> str:
    from mlflow.exceptions import MlflowException

    name = experiment_name(uri)
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    database = _database(uri)
    try:
        return client.create_experiment(name, database and (database.absolute().parent / "mlruns").as_uri())
    except MlflowException:
        if found := client.get_experiment_by_name(name):  # Another job made it first.
            return found.experiment_id
        raise
