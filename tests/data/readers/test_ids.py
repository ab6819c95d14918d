"""Which id a record has, whether it is only a local key, and whose a rejected record is."""

from hashlib import sha256

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hmltc
from hmltc.data.readers.base import Part, ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.records import read_part

GOOD_LINE = '{"id": "z", "title": "Z"}\n'
GOOD_RIS = "TY  - JOUR\nID  - z\nER  -\n"


def records(path, **fields):
    [source] = find_sources([path], ReadOptions(fields=fields))
    return [record for batch in read_part(Part(source)) for record in batch.to_pylist()]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "@article{Doe2021, title={T}, doi={https://doi.org/10.5555/A\\_1}}",
            ("Doe2021", True, "10.5555/a_1"),
        ),
        ("@article{WOS:0001, title={T}}", ("WOS:0001", False, None)),
        ("TY  - JOUR\nID  - 1\nDO  - 10.5555/A\nER  -", ("1", True, "10.5555/a")),
        ("TY  - JOUR\nAN  - 77\nER  -", ("77", False, None)),
        ("TY  - JOUR\nL3  - 10.5555/A\nER  -", ("10.5555/A", False, "10.5555/a")),
        (
            '[{"id": "doe", "type": "article-journal", "title": "T", "DOI": "10.5555/a"}]',
            ("doe", True, "10.5555/a"),
        ),
        ("id,title,doi\n \xa0p 1\t,T,NA\n", ("p 1", False, None)),
    ],
)
def test_local_keys_are_marked_and_the_doi_is_given(write, content, expected):
    [record] = records(write(content))
    assert (record["id"], record["local_id"], record["doi"]) == expected


@pytest.mark.parametrize(
    ("content", "id_"),
    [
        (GOOD_LINE + '{"id": " a, b ", "title": "Cut\n', "a, b"),
        (GOOD_LINE + '{"id": "a", "abstr\n', "a"),
        (GOOD_LINE + '{"id": 704.0010, "title": oops}\n', "704.0010"),
        (GOOD_LINE + '{"abstract": "' + "x" * 5000 + '", "id": "a", "title": true}\n', "a"),
        ("id,title,deleted\nz,Z,\na b,T,perhaps\n", "a b"),
        ("TY  - JOUR\nID  - a\nTI  - T\n" + GOOD_RIS, "a"),
        ("@misc{a b, title={x}\n@misc{z, title={y}}", "a b"),
        # The id is cut, stands after the damage, or is another object's.
        (GOOD_LINE + '{"id": 12\n', None),
        (GOOD_LINE + '{"title": "A "quote", "id": "a"}\n', None),
        (GOOD_LINE + '{"author": {"id": "a"}, "tit\n', None),
        (GOOD_LINE + '{"doi": "10.5555/a", "tit\n', None),
        ("id,title\nz,Z\nDoe, 2020,T\n", None),
        # Other records may be lost in it, or after it.
        (GOOD_LINE + '{"id": "a", "title": "Cut{"id": "b", "title": "B"}\n', None),
        (GOOD_LINE + '{"id": "a", "title": "Cut', None),
        (GOOD_RIS + "TY  - JOUR\nID  - a\nTI  - Cut", None),
        ("TY  - JOUR\nID  - a\nTI  - T\nTI  - Next\n" + GOOD_RIS, None),
        ("@misc{z, title={y}}\n@misc{a, title={Cut", None),
    ],
    ids=range(17),
)
def test_a_reject_has_its_id_only_where_that_is_certain(write, content, id_):
    assert [record["id"] for record in records(write(content)) if record["problem"]] == [id_]


def test_an_empty_column_is_not_the_id(write, tmp_path):
    rows = [
        {"id": "", "pmid": "31", "doi": "10.5555/a", "title": "A"},
        {"id": "", "pmid": "NA", "doi": "10.5555/b", "title": "B"},
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "papers.parquet")
    table = write("id,pmid,doi,title\n" + "".join(",".join(row.values()) + "\n" for row in rows))
    for path in (table, tmp_path / "papers.parquet"):
        assert hmltc.read(path).ids.to_pylist() == ["31", "10.5555/b"]
        assert hmltc.inspect(path)["files"][0]["fields"]["id"] == "pmid or doi"


def test_an_empty_field_option_keeps_the_ids_that_were_made_from_the_text(write):
    path = write(
        "TY  - JOUR\nT1  - Tides\nAB  - Moons flex. [ABSTRACT FROM AUTHOR]\nL3  - 10.5555/a\nER  -\n"
    )
    [paper] = hmltc.read(path, fields={"id": ""})
    digest = sha256(b"Tides\x1eMoons flex. [ABSTRACT FROM AUTHOR]\x1e").hexdigest()
    assert (paper["id"], paper["abstract"]) == (f"text:{digest[:24]}", "Moons flex.")
