import pickle

import pytest

from hmltc import InputError, UsageError
from hmltc.core.redaction import redact
from hmltc.core.storage import Location
from hmltc.tracking.runs import short_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cannot read s3://AKIA:abc@bucket/a.tsv.", "Cannot read s3://bucket/a.tsv."),
        ("s3://AKIA:ab/c+d@bucket/a@b", "s3://bucket/a@b"),
        ("'https://me:p@ss@host:5000/api'", "'https://host:5000/api'"),
        ("s3:/AKIA:abc@bucket/a", "s3:/bucket/a"),
        ("https://me:1234@host", "https://host"),
        ("https://token@host/x", "https://host/x"),
        ("postgresql+psycopg2://me:pw@db/mlflow", "postgresql+psycopg2://db/mlflow"),
        ("https://h/a?sv=1&sig=abc%3D&X-Amz-Signature=f", "https://h/a?sv=1&sig=***&X-Amz-Signature=***"),
        ("mysql://db/x?password=pw and sc://h/;token=t", "mysql://db/x?password=*** and sc://h/;token=***"),
        ("http://h/oai?apikey=k&resumptionToken=7", "http://h/oai?apikey=***&resumptionToken=7"),
    ],
)
def test_credentials_go(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "models:/subjects@champion",
        "abfss://papers@library.dfs.core.windows.net/a",
        "hdfs://namenode:8020/user/a@b",
        "http://[::1]:5000/a@b",
        '["http://host:5000","me@example.org"]',
        "https://doi.org/10.1/a@b?monkey=1",
        "s3://bucket/a?endpoint_override=host:8333&scheme=http",
    ],
)
def test_all_else_stays(text):
    assert redact(text) == text


def test_a_secret_of_the_environment_goes_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_KEY", "c2VjcmV0IGtleQ==")
    assert redact("bad key c2VjcmV0IGtleQ==") == "bad key ***"


def test_errors_and_locations_show_no_key():
    where = Location.of("s3://AKIA:hunter2@bucket/a")
    error = pickle.loads(pickle.dumps(InputError(f"No {where.origin}/a")))
    assert (repr(where), str(error)) == ("Location('s3://bucket/a')", "No s3://bucket/a")
    assert short_name("s3://AKIA:hunter2@bucket/test.parquet") == "bucket/test.parquet"
    with pytest.raises(UsageError, match=r"The key in s3://bucket/a has a slash"):
        Location.of("s3://AKIA:hun/ter2@bucket/a")
