"""`hmltc dataset`, on a miniature of TIB-SID's repository. The records are model-written."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from support.oai_server import serving

import hmltc
from hmltc import dataset
from hmltc.core.errors import ClusterError, InputError, UsageError

NAMES = [
    {"@id": "gnd:1-1", "sameAs": "Gezeiten"},
    {"@id": "gnd:2-2", "sameAs": "Deich"},
    {"@id": "gnd:9", "sameAs": "Ebbe, Eva"},
]
FULL = {
    "title": "Tides  and\ndikes",
    "abstract": ["One.", "Ku\u0308ste."],
    "creator": ["Flut, F.", "Ebbe, Eva"],
    "dcterms:creator": [{"@id": "gnd:9"}, {"@id": "gnd:8"}],
    "dcterms:subject": [{"@id": "gnd:2-2"}, {"@id": "gnd:1-1"}],
    "subject": [
        "(classificationName=bk, id=1)56.30 - Wasserbau",
        "(classificationName=linsearch:mapping)geo",
        "(classificationName=linsearch:mapping)bau",
        "(classificationName=msc)86A05",
        "(classificationName=rvk)ZI 6000",
        "Tides",
    ],
    "issued": "2019",
    "publisher": "Küstenverlag",
    "P30128": ["Meereskunde", "Bücher"],
}
BARE = {"title": "Mond", "abstract": "Er zieht.", "creator": "gnd:9", "dcterms:subject": {"@id": "gnd:1-1"}}


@pytest.fixture
def repository(tmp_path):
    records = {
        "train/Thesis/de/3A1": BARE,
        "train/Book/en/3A2": FULL,
        "dev/Book/de/3A3": BARE,
        "test/gold-standard-testset/Book/de/3A4": BARE,
        "test/Book/de/3A4": {"title": "Mond"},
    }
    subjects = [
        {
            "Code": "gnd:1-1",
            "Name": "Gezeiten",
            "Alternate Name": ["Tide", "Ebbe und Flut"],
            "Definition": "Hub",
        },
        {"Code": "gnd:3-3", "Name": 'Watt "trocken"', "Alternate Name": []},
    ]
    files = {
        f"library-records-dataset/data/{path}.jsonld": {"@graph": [*NAMES, record]}
        for path, record in records.items()
    }
    for path, content in (files | {"GND/subjects-taxonomy/GND-subjects.json": subjects}).items():
        file = tmp_path / "repository/tib-sid" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content))
    return tmp_path / "repository"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_files(repository, tmp_path):
    result = dataset("tib-sid", repository, out=(out := tmp_path / "out"))
    assert (result["papers"], result["topics"]) == ({"train": 2, "dev": 1, "test": 1}, 3)
    assert pq.read_table(out / "train.parquet").to_pylist()[0] == {
        "id": "3A2",
        "title": "Tides and dikes",
        "abstract": "One. Küste.",
        "labels": ["gnd:2-2", "gnd:1-1"],
        "language": "en",
        "record_type": "Book",
        "domains": ["bau", "geo"],
    }
    assert [list(row.values()) for row in pq.read_table(out / "meta.parquet").to_pylist()[:2]] == [
        ["3A2", ["Flut, F.", "Ebbe, Eva"], "Meereskunde", "Küstenverlag", 2019, ["bk:56.30", "rvk:ZI 6000"]],
        ["3A1", ["Ebbe, Eva"], None, None, None, []],
    ]
    assert hmltc.read(out / "test.parquet").labels.to_pylist() == [["gnd:1-1"]]
    assert hmltc.Taxonomy.load(out / "taxonomy.tsv").topics == (
        hmltc.Topic("gnd:1-1", "Gezeiten", (), "Hub", ("Ebbe und Flut", "Tide")),
        hmltc.Topic("gnd:2-2", "Deich"),
        hmltc.Topic("gnd:3-3", 'Watt "trocken"'),
    )
    assert result["notes"][0] == "The train split has 2 records, and the published one 90,452."


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_and_a_download_give_the_same_files(repository, tmp_path, form):
    dataset("tib-sid", repository, out=(out := tmp_path / "out"))
    expected = contents(out)
    archive = tmp_path / shutil.make_archive(str(tmp_path / "archive"), form, repository)
    dataset("tib-sid", archive, out=out)
    assert contents(out) == expected
    answers = {"/moved": (302, {"Location": "/whole"}, ""), "/whole": (200, {}, archive.read_bytes())}
    answers["/cut"] = (200, {}, archive.read_bytes()[:-300])
    with serving(lambda path: answers.get(path, (404, {}, ""))) as address:
        dataset("tib-sid", f"{address}/moved", out=out)
        with pytest.raises(InputError, match="not a whole zip or tar file"):
            dataset("tib-sid", f"{address}/cut", out=out)
        with pytest.raises(ClusterError, match=r"Cannot download .*404"):
            dataset("tib-sid", f"{address}/missing", out=out)
    assert contents(out) == expected


def test_a_copy_without_the_list_of_subjects(repository, tmp_path):
    result = dataset("tib-sid", repository / "tib-sid/library-records-dataset/data", out=tmp_path / "out")
    assert (result["topics"], "only the subjects that the records use" in result["notes"][-1]) == (2, True)


def test_mistakes_are_named(repository, tmp_path):
    with pytest.raises(UsageError, match="did not make it"):
        dataset("tib-sid", repository, out=repository)
    with pytest.raises(InputError, match="not a copy of TIB-SID's repository"):
        dataset("tib-sid", repository / "tib-sid/GND", out=tmp_path / "out")
    next(repository.rglob("3A3.jsonld")).write_text("{")
    with pytest.raises(InputError, match=r"3A3\.jsonld is damaged"):
        dataset("tib-sid", repository, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command(repository, tmp_path, cli):
    shown = cli("dataset", "tib-sid", repository, "--out", tmp_path / "out").out
    assert "(2 in train.parquet, 1 in dev.parquet, 1 in test.parquet) and 3 topics" in shown
