"""What paths and URIs mean. No test here opens a client."""

from pathlib import Path

import pytest

from hmltc.core import uris
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location

AZURE = "abfss://papers@library.dfs.core.windows.net"


@pytest.mark.parametrize(
    ("given", "shown", "bucket"),
    [
        ("file:/data/a%20b", "/data/a b", ""),
        ("file:///data/a", "/data/a", ""),
        ("file://localhost/data/a", "/data/a", ""),
        ("s3://bucket/a/", "s3://bucket/a", "bucket"),
        ("s3a://bucket/a", "s3://bucket/a", "bucket"),
        ("S3N://bucket/A", "s3://bucket/A", "bucket"),
        ("s3://key:secret@bucket/a?region=x", "s3://bucket/a", "bucket"),
        ("gs://anonymous@bucket/a", "gs://bucket/a", "bucket"),
        (f"{AZURE}/a", f"{AZURE}/a", "papers"),
        ("abfs://papers@library/a", f"{AZURE}/a", "papers"),
        ("wasbs://papers@library.blob.core.windows.net/a", f"{AZURE}/a", "papers"),
        ("hdfs:/user/a", "hdfs:///user/a", ""),
        ("hdfs:///user/a", "hdfs:///user/a", ""),
        ("hdfs://namenode:8020/user/a", "hdfs://namenode:8020/user/a", ""),
    ],
)
def test_a_uri(given, shown, bucket):
    place = Location.of(given)
    assert uris.is_uri(given)
    assert str(place / "b") == f"{shown}/b"
    assert uris.bucket_of(place.origin) == bucket
    assert place.is_local == shown.startswith("/")
    assert Location.of(shown).path == place.path


@pytest.mark.parametrize("name", ["run:/1", "12:30/papers", "s3", "file:name"])
def test_a_colon_alone_makes_no_uri(name):
    assert Location.of(name) == Location(str(Path.cwd() / name))


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("s3:/bucket/a", "two slashes"),  # what pathlib makes of a URI
        ("gs:///a", "names no bucket"),
        ("abfss://library.dfs.core.windows.net/papers", "CONTAINER@ACCOUNT"),
        ("abfss://papers:secret@library/a", "AZURE_STORAGE_KEY"),
        ("dbfs:/FileStore/a", "mount .*/dbfs, which this machine lacks"),
        ("dbfs:/Volumes/main/a", "mount .*/Volumes, which this machine lacks"),
    ],
)
def test_a_uri_that_is_refused(given, advice, tmp_path, monkeypatch):
    monkeypatch.setattr(uris, "DATABRICKS_MOUNTS", tmp_path)
    with pytest.raises(UsageError, match=advice) as refusal:
        Location.of(given)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "path"),
    [("dbfs:/a/b", "dbfs/a/b"), ("dbfs:///a", "dbfs/a"), ("dbfs:/Volumes/main/a", "Volumes/main/a")],
)
def test_dbfs_is_its_mount(given, path, tmp_path, monkeypatch):
    monkeypatch.setattr(uris, "DATABRICKS_MOUNTS", tmp_path)
    (tmp_path / path.partition("/")[0]).mkdir()
    assert Location.of(given) == Location.of(tmp_path / path)


def test_the_arguments_of_azures_client(monkeypatch):
    monkeypatch.delenv("AZURE_STORAGE_KEY", raising=False)
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sig=made-up")
    place = Location.of("abfss://papers@library.dfs.core.usgovcloudapi.net/a")
    assert uris.azure_arguments(place.origin, place.options) == {
        "account_name": "library",
        "blob_storage_authority": ".blob.core.usgovcloudapi.net",
        "blob_storage_scheme": "https",
        "dfs_storage_authority": ".dfs.core.usgovcloudapi.net",
        "dfs_storage_scheme": "https",
        "sas_token": "?sig=made-up",
    }
    with pytest.raises(UsageError, match="not 'sig'"):
        uris.azure_arguments(place.origin, "sig=made-up")
