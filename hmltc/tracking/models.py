"""Model folders into MLflow, and out of it."""

import atexit
import inspect
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from hmltc import __version__
from hmltc.core.folders import MANIFEST, read_manifest
from hmltc.core.machine import environment
from hmltc.core.storage import Location
from hmltc.data.paper_fields import FIELDS, LIST_FIELDS, OPTIONAL_FIELDS
from hmltc.tracking.mlflow_client import open_client, registry_uri
from hmltc.tracking.records import required

_DATA = "data/model"


def is_mlflow_uri(model: object) -> bool:
    return isinstance(model, str) and model.startswith(("models:/", "runs:/"))


def log_model(client: Any, run_id: str, folder: Location, *, typed_inputs: bool) -> str:
    """Log a model folder as a pyfunc that names a loader, so that nothing is pickled. Gives its URI.

    Unity Catalog wants `typed_inputs`. Elsewhere they are left open, since MLflow would refuse plain texts.
    """
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model
    from mlflow.pyfunc import save_model

    experiment = client.get_run(run_id).info.experiment_id
    logged = client.create_logged_model(experiment, name="model", source_run_id=run_id)
    with tempfile.TemporaryDirectory(prefix="hmltc-") as scratch:
        empty = Path(scratch, "model")
        package = Path(scratch, "package")
        empty.mkdir()
        save_model(
            str(package),
            loader_module="hmltc.tracking.pyfunc",
            data_path=str(empty),
            mlflow_model=Model(
                run_id=run_id, model_id=logged.model_id, name="model", signature=_signature(typed_inputs)
            ),
            pip_requirements=[f"hmltc=={__version__}"],
        )
        for name in (*_model_files(folder), MANIFEST):
            (folder / name).copy_to(Location.of(package) / f"{_DATA}/{name}")
        client.log_model_artifacts(logged.model_id, str(package))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    client.set_tag(run_id, "hmltc.model_uri", logged.model_uri)
    return logged.model_uri


def _model_files(folder: Location) -> list[str]:
    manifest = read_manifest(folder, "model")
    # Format version 1 lists only the files that its fingerprint covers, and the rest by their top-level names.
    listed = {name.partition("/")[0] for name in manifest["checksums"]}
    return [*manifest["checksums"], *(name for name in manifest["entries"] if name not in listed)]


def _signature(typed_inputs: bool) -> Any:
    """Spark needs the output's types."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, Schema
    from mlflow.types.schema import Array, Object, Property

    text = DataType.string
    topic = Object([Property("id", text), Property("name", text), Property("score", DataType.double)])
    columns = {
        "id": text,
        "status": text,
        "topics": Array(topic),
        "ranking": Array(text),
        "model": text,
        "direct": Array(text),
        "familiar": DataType.boolean,
        "direct_scores": Array(DataType.double),
        "expected_precision": DataType.double,
        "expected_recall": DataType.double,
        "accepted": DataType.boolean,
    }
    outputs = Schema([ColSpec(kind, name) for name, kind in columns.items()])
    inputs = [  # in the order in which MLflow's UDF takes unnamed columns
        ColSpec(text, "title"),
        ColSpec(text, "abstract", required=False),
        ColSpec(Array(text), "keywords", required=False),
        ColSpec(text, "id", required=False),
    ]
    for name in OPTIONAL_FIELDS:
        scalar = DataType.long if pa.types.is_integer(FIELDS[name].type) else text
        inputs.append(ColSpec(Array(text) if name in LIST_FIELDS else scalar, name, required=False))
    return ModelSignature(Schema(inputs) if typed_inputs else None, outputs)


def fetch_model(uri: str) -> Location:
    """A private copy of the model that a URI names now. It lasts as long as the process."""
    import mlflow

    scratch = tempfile.mkdtemp(prefix="hmltc-model-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    with required(f"give {uri}"):
        name = re.split("[/@]", uri.partition(":/")[2])[0]
        stores = {"tracking_uri": open_client().tracking_uri, "registry_uri": registry_uri(name)}
        download = mlflow.artifacts.download_artifacts
        if "registry_uri" in inspect.signature(download).parameters:
            package = download(uri, dst_path=scratch, **stores)
        else:  # MLflow 3.0 looks for a model's stores only in the environment.
            with environment({f"MLFLOW_{key.upper()}": store for key, store in stores.items()}):
                package = download(uri, dst_path=scratch)
    return Location.of(package) / _DATA
