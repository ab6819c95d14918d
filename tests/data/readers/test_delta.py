"""Delta tables, written by deltalake, and the table formats that are refused."""

import json
import pickle
import struct
import uuid
import zlib
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.files.source import stamp
from hmltc.data.readers import delta_log
from hmltc.data.readers.base import BATCH_ROWS, ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.records import lines_before, read_part, split_sources

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def papers(*ids, **columns):
    return pa.table({"id": ids, "title": [f"On {id_}" for id_ in ids], **columns})


def titles(path, **options):
    found = hmltc.read(path, **options)
    return sorted(zip(found.ids.to_pylist(), found.titles.to_pylist(), strict=True))


def commit(table, *actions):
    number = len(list(table.glob("_delta_log/*.json")))
    (table / f"_delta_log/{number:020}.json").write_text("\n".join(map(json.dumps, actions)))


def actions(table, kind):
    lines = (table / f"_delta_log/{0:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def delete_by_vector(table, add, rows):
    """deltalake writes no deletion vectors, so this follows the Delta protocol's "Deletion Vector Format"."""
    roaring = struct.pack(f"<IIHHI{len(rows)}H", 12346, 1, 0, len(rows) - 1, 16, *rows)
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + roaring
    name = uuid.uuid4()
    content = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (table / f"deletion_vector_{name}.bin").write_bytes(content)
    words = struct.unpack(">4I", name.bytes)
    encoded = "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))
    vector = {"storageType": "u", "pathOrInlineDv": encoded, "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(rows)}
    removal = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(table, {"remove": removal}, {"add": add | {"deletionVector": vector}})


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "lake/my papers"
    write_deltalake(path, papers("a", "b", "c"))
    DeltaTable(path).delete("id = 'b'")
    DeltaTable(path).update(new_values={"title": "Revised"}, predicate="id = 'c'")
    return path


def test_deleted_papers_and_old_versions_stay_out(table):
    assert sum(pq.read_metadata(file).num_rows for file in table.glob("*.parquet")) > 3
    assert titles(table) == [("a", "On a"), ("c", "Revised")]


def test_a_table_is_found_in_a_folder_and_by_a_pattern(table):
    pq.write_table(papers("z"), table.parent / "plain.parquet")
    expected = [("a", "On a"), ("c", "Revised"), ("z", "On z")]
    assert titles(table.parent) == expected
    assert titles(table.parent / "*") == expected


def test_a_part_of_a_table_is_refused(table):
    for part in (table / "*.parquet", next(table.glob("*.parquet"))):
        with pytest.raises(InputError, match=r"is part of the Delta table .*my papers"):
            hmltc.read(part)


def test_partition_columns_and_columns_that_were_added_later(tmp_path):
    write_deltalake(tmp_path, papers("a", "b", subject=["Graphs / 50% é", None]), partition_by=["subject"])
    later = papers("c", subject=["Music"], abstract=["Chords."])
    write_deltalake(tmp_path, later, mode="append", schema_mode="merge")
    found = hmltc.read(tmp_path, fields={"labels": "subject"}).table.sort_by("id")
    assert found["labels"].to_pylist() == [["Graphs / 50% é"], [], ["Music"]]
    assert found["abstract"].to_pylist() == ["", "", "Chords."]


def test_a_deletion_vector_takes_rows_out_of_its_own_file(tmp_path):
    count = BATCH_ROWS + 10
    ids = [f"p{number}" for number in range(2 * count)]
    rows = papers(*ids, shelf=["x y%"] * count + ["z"] * count)
    write_deltalake(
        tmp_path, rows, partition_by=["shelf"], configuration={"delta.enableDeletionVectors": "true"}
    )
    [add] = [add for add in actions(tmp_path, "add") if add["partitionValues"]["shelf"] != "z"]
    stored = pq.read_table(tmp_path / unquote(add["path"]), partitioning=None)["id"].to_pylist()
    before = stamp([Location.of(tmp_path)])
    delete_by_vector(tmp_path, add, [1, BATCH_ROWS + 2])
    assert set(ids) - {id_ for id_, _ in titles(tmp_path)} == {stored[1], stored[BATCH_ROWS + 2]}
    assert stamp([Location.of(tmp_path)]) != before

    parts = pickle.loads(pickle.dumps(split_sources(find_sources([tmp_path], ReadOptions()), 1)))
    sizes = [sum(map(len, read_part(part))) for part in parts]
    assert sorted(sizes) == [count - 2, count]
    assert lines_before(parts, {1})[1] == sizes[0]


def test_spark_reads_a_table_by_its_log(table, spark, tmp_path):
    hmltc.classify(Path(__file__).parents[2] / "releases/0.1.0/models/svm", table, out=tmp_path / "index")
    assert sorted(row.id for row in hmltc.spark_index(tmp_path / "index").collect()) == ["a", "c"]


def test_inspect_names_the_format_even_of_an_emptied_table(table):
    DeltaTable(table).delete()
    [file] = hmltc.inspect(table)["files"]
    assert (file["format"], file["counts"]["with_title"]) == ("delta", 0)


def test_renamed_columns_are_refused(tmp_path):
    write_deltalake(tmp_path, papers("a"))
    [metadata] = actions(tmp_path, "metaData")
    schema = json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"] = {
            "delta.columnMapping.id": number,
            "delta.columnMapping.physicalName": field["name"],
        }
    metadata |= {"schemaString": json.dumps(schema), "configuration": {"delta.columnMapping.mode": "name"}}
    commit(tmp_path, {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}, {"metaData": metadata})
    with pytest.raises(InputError, match=r"uses columnMapping.*table:NAME"):
        hmltc.read(tmp_path)


def test_a_damaged_log_is_bad_input(table):
    (table / f"_delta_log/{1:020}.json").write_text('{"add": {"pa')
    with pytest.raises(InputError, match=r"The Delta table .* cannot be read"):
        hmltc.read(table)


def test_without_deltalake_the_extra_is_named(table, monkeypatch):
    monkeypatch.setattr(delta_log, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"hmltc\[delta\]"):
        hmltc.read(table)


def test_deltalake_is_sent_to_the_server_that_the_uri_names():
    table = Location.of("s3a://key:a%2Fb@lake/t?endpoint_override=127.0.0.1:9&scheme=http&region=r")
    assert delta_log.storage_options(table) == {
        "aws_endpoint_url": "http://127.0.0.1:9",
        "allow_http": "true",
        "aws_region": "r",
        "aws_access_key_id": "key",
        "aws_secret_access_key": "a/b",
    }


@pytest.mark.parametrize(
    ("variable", "option"),
    [
        ("AZURE_STORAGE_KEY", "azure_storage_account_key"),
        ("AZURE_STORAGE_SAS_TOKEN", "azure_storage_sas_key"),
    ],
)
def test_deltalake_gets_the_account_and_the_key_that_arrow_has(monkeypatch, variable, option):
    monkeypatch.delenv("AZURE_STORAGE_KEY", raising=False)
    monkeypatch.setenv(variable, "made-up")
    table = Location.of("abfss://box@lake.dfs.core.windows.net/t?endpoint_override=127.0.0.1:9&scheme=http")
    assert delta_log.storage_options(table) == {
        "azure_storage_account_name": "lake",
        "azure_storage_endpoint": "http://127.0.0.1:9/lake",
        "allow_http": "true",
        option: "made-up",
    }


@pytest.mark.parametrize(
    ("name", "mark"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
@pytest.mark.parametrize("given", ["lake", "lake/t", "lake/t/data"])
def test_other_table_formats_are_refused_by_name(write, tmp_path, name, mark, given):
    write("{}", f"lake/t/{mark}")
    pq.write_table(papers("a"), write("", "lake/t/data/0.parquet"))
    with pytest.raises(InputError, match=rf"lake/t is a table in the format {name}\..*table:NAME"):
        hmltc.read(tmp_path / given)
