"""What a path or a URI means, and the Arrow file system that reaches it. Parsing opens no client."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
from pyarrow import fs

from hmltc.core.errors import UsageError

_SYNONYMS = {"s3a": "s3", "s3n": "s3", "abfs": "abfss", "wasb": "abfss", "wasbs": "abfss"}  # Hadoop's names
_OBJECT_STORES = ("s3", "gs", "gcs", "abfss")
_KNOWN_SCHEMES = {*_SYNONYMS, *_OBJECT_STORES, "file", "dbfs", "hdfs", "viewfs"}
_URI = re.compile(r"([a-z0-9]+):(//?)(.*)", re.IGNORECASE | re.DOTALL)
_AZURE_HOST = re.compile(r"(?P<container>[\w$-]+)@(?P<account>[a-z0-9]+)(\.(dfs|blob)\.(?P<cloud>[\w.-]+))?")
_AZURE_CLOUD = "core.windows.net"
# Publishing copies an object within the store, which is silent until it is done. Arrow's own limit is 3 s.
_S3_TIMEOUT_SECONDS = 600
DATABRICKS_MOUNTS = Path("/")  # where Databricks has /dbfs and /Volumes


class Address(NamedTuple):
    path: str
    origin: str = ""  # such as s3://bucket; empty for a local path
    options: str = ""  # the URI's query


def is_uri(text: str) -> bool:
    """Hadoop's tools also write a URI with one slash, as in dbfs:/x."""
    found = _URI.fullmatch(text)
    return found is not None and (found[2] == "//" or found[1].lower() in _KNOWN_SCHEMES)


def parse(text: str) -> Address:
    if not text:
        raise UsageError("A path is empty.")
    if re.search("[\0\ud800-\udfff]", text):
        raise UsageError(f"The path {text!a} is not UTF-8 text. Rename the file.")
    found = _URI.fullmatch(text)
    if found is None or not is_uri(text):
        return _local(text)
    scheme = _SYNONYMS.get(found[1].lower(), found[1].lower())
    rest = found[3] if found[2] == "//" else f"/{found[3]}"
    if scheme == "file":
        return parse(unquote(re.sub(r"^localhost(?=/)", "", rest)))
    if scheme == "dbfs":
        return _databricks_mount(rest.strip("/"))
    address, mark, options = rest.rpartition("?")
    if not (mark and "=" in options):
        address = rest
        options = ""
    host, _, path = address.partition("/")
    if scheme in _OBJECT_STORES and not host:
        raise UsageError(f"The URI names no bucket or container: write {found[1]}:// with two slashes.")
    if scheme == "s3" and ":" in host and "@" not in host and "@" in path:
        raise UsageError(f"The key in {text} has a slash. Write it as %2F, or set AWS_SECRET_ACCESS_KEY.")
    if scheme == "abfss":
        host = _azure_host(host)
    return Address(f"/{path}".rstrip("/"), f"{scheme}://{host}", options)


def _local(path: str) -> Address:
    return Address(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def _databricks_mount(path: str) -> Address:
    is_volume = path.partition("/")[0] == "Volumes"
    mount = DATABRICKS_MOUNTS / ("Volumes" if is_volume else "dbfs")
    if not mount.exists():
        raise UsageError(
            f"dbfs:/{path} is reached through the mount {mount}, which this machine lacks. On Databricks, "
            "use a volume (/Volumes/CATALOG/SCHEMA/VOLUME); elsewhere, the URI of the store behind it."
        )
    return _local(f"{DATABRICKS_MOUNTS if is_volume else mount}/{path}".replace("//", "/"))


def _azure_host(host: str) -> str:
    found = _AZURE_HOST.fullmatch(host)
    if found is None:
        raise UsageError(
            f"Write a URI on Azure as abfss://CONTAINER@ACCOUNT.dfs.{_AZURE_CLOUD}/PATH, and give any key "
            "in AZURE_STORAGE_KEY."
        )
    return f"{found['container']}@{found['account']}.dfs.{found['cloud'] or _AZURE_CLOUD}"


def bucket_of(origin: str) -> str:
    """Arrow takes an object store's bucket or container as the first part of a path. Empty for other stores."""
    scheme, _, host = origin.partition("://")
    if scheme == "abfss":
        return host.partition("@")[0]
    return host.rpartition("@")[2] if scheme in _OBJECT_STORES else ""


def azure_arguments(origin: str, options: str) -> dict[str, str]:
    """For `AzureFileSystem`. With no key or token, Azure's own chain of credentials applies."""
    account, _, cloud = origin.partition("@")[2].partition(".dfs.")
    given = dict(parse_qsl(options))
    if unknown := given.keys() - {"endpoint_override", "scheme"}:
        raise UsageError(
            f"A URI on Azure takes the options endpoint_override and scheme, not {min(unknown)!r}. "
            "Give a token in AZURE_STORAGE_SAS_TOKEN."
        )
    arguments = {"account_name": account}
    for service in ("blob", "dfs"):
        arguments[f"{service}_storage_authority"] = given.get("endpoint_override", f".{service}.{cloud}")
        arguments[f"{service}_storage_scheme"] = given.get("scheme", "https")
    if key := os.environ.get("AZURE_STORAGE_KEY"):
        arguments["account_key"] = key
    elif token := os.environ.get("AZURE_STORAGE_SAS_TOKEN"):
        arguments["sas_token"] = f"?{token.removeprefix('?')}"
    return arguments


@lru_cache(maxsize=16)
def filesystem(origin: str, options: str) -> fs.FileSystem:
    if not origin:
        return fs.LocalFileSystem()
    try:
        if origin.startswith("abfss://"):
            return fs.AzureFileSystem(**azure_arguments(origin, options))
        if origin == "hdfs://":
            return fs.HadoopFileSystem("default", 0)  # the fs.defaultFS of Hadoop's configuration
        return _from_uri(origin, options)
    except (pa.ArrowException, OSError, ImportError) as error:
        needs = " HDFS needs libhdfs, HADOOP_HOME and CLASSPATH." if origin.startswith("hdfs:") else ""
        raise UsageError(f"Cannot reach {origin}/: {str(error).rstrip('.')}.{needs}") from None


def _from_uri(origin: str, options: str) -> fs.FileSystem:
    found = fs.FileSystem.from_uri(f"{origin}/?{options}" if options else f"{origin}/")[0]
    if not isinstance(found, fs.S3FileSystem):
        return found
    # A URI cannot set the timeout, so the client is made again from the arguments that it would be pickled with.
    [arguments] = found.__reduce__()[1]
    return fs.S3FileSystem(**arguments | {"request_timeout": _S3_TIMEOUT_SECONDS})
