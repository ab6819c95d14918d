"""Opening the tracking store."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DEFAULT_EXPERIMENT = "hmltc"


def open_store() -> tuple[Any, str]:
    """A client for the store that the user chose, or for `mlflow.db` here, and the experiment's id."""
    import mlflow

    logging.getLogger("alembic").setLevel(logging.ERROR)
    uri = (
        mlflow.get_tracking_uri()
        if mlflow.is_tracking_uri_set()
        else f"sqlite:///{Path('mlflow.db').absolute()}"
    )
    with _one_at_a_time(uri):
        client = mlflow.MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))
        return client, os.environ.get("MLFLOW_EXPERIMENT_ID") or _experiment(client, uri)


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
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _experiment(client: Any, uri: str) -> str:
    from mlflow.exceptions import MlflowException

    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", DEFAULT_EXPERIMENT)
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    database = _database(uri)
    try:
        return client.create_experiment(name, database and (database.absolute().parent / "mlruns").as_uri())
    except MlflowException:
        if found := client.get_experiment_by_name(name):  # Another job made it first.
            return found.experiment_id
        raise
