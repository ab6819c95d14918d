"""The newest state of a Delta table, as `deltalake` reads it from the log. Only the driver needs that package."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, unquote

import numpy as np
import pyarrow as pa

from hmltc.core import uris
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.files.lakehouse import USE_TABLE_INPUT

# With these, a data file is still plain Parquet under the table's own column names.
_KNOWN_FEATURES = {
    "columnMapping",  # while its mode is "none"
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}


@dataclass(frozen=True)
class DataFile:
    file: Location
    size: int
    partition: dict[str, Any]  # the values of the partition columns, which the file itself lacks
    deleted: np.ndarray  # the numbers of the rows that a deletion vector takes out


@dataclass(frozen=True)
class TableState:
    schema: pa.Schema
    files: list[DataFile]  # oldest first


def read_log(folder: Location) -> TableState:
    if find_spec("deltalake") is None:
        raise UsageError(
            f"{folder} is a Delta table, which needs deltalake: pip install 'hmltc[delta]'. "
            "Or give it by its name in Spark's catalogue, as table:NAME."
        )
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(_table_uri(folder), storage_options=storage_options(folder))
        _check_features(folder, table)
        return TableState(pa.schema(table.schema().to_arrow()), _data_files(folder, table))
    except (DeltaError, OSError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"The Delta table {folder} cannot be read: {reason}. {USE_TABLE_INPUT}") from None


def _table_uri(folder: Location) -> str:
    """Without the keys and options, which go in `storage_options`."""
    return folder.path if folder.is_local else str(folder).replace("gcs://", "gs://", 1)


def storage_options(folder: Location) -> dict[str, str]:
    """deltalake has clients of its own, which must reach the server that the URI names, and no other."""
    scheme = folder.origin.partition(":")[0]
    if scheme == "abfss":
        return _azure_options(uris.azure_arguments(folder.origin, folder.options))
    given = dict(parse_qsl(folder.options))
    if scheme == "s3":
        return _s3_options(folder, given)
    if given:
        raise UsageError(f"A Delta table on {scheme} is read without options in its URI. {USE_TABLE_INPUT}")
    return {}


def _azure_options(arguments: dict[str, str]) -> dict[str, str]:
    """The account, key or token, and server with which Arrow reads the table's files."""
    account = arguments["account_name"]
    authority = arguments["blob_storage_authority"]
    scheme = arguments["blob_storage_scheme"]
    host = account + authority if authority.startswith(".") else f"{authority}/{account}"
    options = {
        "azure_storage_account_name": account,
        "azure_storage_endpoint": f"{scheme}://{host}",
        "allow_http": str(scheme == "http").lower(),
    }
    if "account_key" in arguments:
        options["azure_storage_account_key"] = arguments["account_key"]
    if "sas_token" in arguments:
        options["azure_storage_sas_key"] = arguments["sas_token"].removeprefix("?")
    return options


def _s3_options(folder: Location, given: dict[str, str]) -> dict[str, str]:
    options = {}
    if "region" in given:
        options["aws_region"] = given["region"]
    if "endpoint_override" in given:
        endpoint = given["endpoint_override"]
        url = endpoint if uris.is_uri(endpoint) else f"{given.get('scheme', 'https')}://{endpoint}"
        options |= {"aws_endpoint_url": url, "allow_http": str(url.startswith("http:")).lower()}
    if keys := folder.origin.removeprefix("s3://").rpartition("@")[0]:
        key, _, secret = keys.partition(":")
        options |= {"aws_access_key_id": unquote(key), "aws_secret_access_key": unquote(secret)}
    return options


def _check_features(folder: Location, table: Any) -> None:
    unknown = set(table.protocol().reader_features or ()) - _KNOWN_FEATURES
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        unknown.add("columnMapping")
    if unknown:
        raise InputError(
            f"The Delta table {folder} uses {', '.join(sorted(unknown))}, which only Spark can read. "
            f"{USE_TABLE_INPUT}"
        )


def _data_files(folder: Location, table: Any) -> list[DataFile]:
    actions = pa.table(table.get_add_actions())
    names = [
        name
        for name in ("path", "size_bytes", "modification_time", "partition")
        if name in actions.schema.names
    ]
    added = sorted(actions.select(names).to_pylist(), key=lambda add: (add["modification_time"], add["path"]))
    deleted = _deleted_rows(table)
    files = []
    for add in added:
        path = unquote(add["path"])
        if uris.is_uri(path) or path.startswith("/"):
            raise InputError(f"The Delta table {folder} is a shallow clone of another. {USE_TABLE_INPUT}")
        rows = deleted.pop(path, np.empty(0, np.int64))
        files.append(DataFile(folder / path, add["size_bytes"], add.get("partition") or {}, rows))
    if deleted:
        raise InputError(
            f"The Delta table {folder} has a deletion vector for an unknown file. {USE_TABLE_INPUT}"
        )
    return files


def _deleted_rows(table: Any) -> dict[str, np.ndarray]:
    """By the data file's path in the table."""
    deleted = {}
    if "deletionVectors" in (table.protocol().reader_features or ()):
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
            for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                path = unquote(uri).removeprefix(unquote(table.table_uri)).lstrip("/")
                deleted[path] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
    return deleted
