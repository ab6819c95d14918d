"""`classify --keep`, and `familiar` in exports."""

import csv
import io
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.exports import item, text
from support.indexes import publish_night
from support.nights import exported

import hmltc
from hmltc.core.errors import UsageError
from hmltc.data.readers.base import Part, ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.kept import kept_columns
from hmltc.data.readers.records import read_part
from hmltc.index.kept_fields import missing_field_notes, parse_keep

MARC = (
    '<collection xmlns="http://www.loc.gov/MARC21/slim"><record><leader>00000nab a2200000 a 4500</leader>'
    '<controlfield tag="001">1</controlfield><controlfield tag="008">210304s2019    xx</controlfield>'
    '<datafield tag="245" ind1="0" ind2="0"><subfield code="a">Tides</subfield></datafield>'
    '<datafield tag="773" ind1="0" ind2=" "><subfield code="t">Icarus</subfield></datafield></record></collection>'
)
OAI = (
    "<OAI-PMH><ListRecords><record><header><identifier>1</identifier></header><metadata><dc><title>Tides</title>"
    "<date>2021-03-04T10:00:00Z</date><date>2019</date><source>Icarus</source></dc></metadata></record>"
    "</ListRecords></OAI-PMH>"
)
PUBMED = (
    "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article><Journal><JournalIssue><PubDate>"
    "<MedlineDate>2019 Dec-2020 Jan</MedlineDate></PubDate></JournalIssue><Title>Icarus</Title></Journal>"
    "<ArticleTitle>Tides</ArticleTitle></Article></MedlineCitation></PubmedArticle></PubmedArticleSet>"
)


def kept_in(file, *arguments):
    (source,) = find_sources([file], ReadOptions())
    keep = parse_keep(arguments)
    records = next(read_part(Part(replace(source, keep=keep))))
    return {name: column[0].as_py() for name, column in kept_columns(records, keep).items()}


@pytest.mark.parametrize(
    ("content", "journal"),
    [
        ('{"id": "1", "title": "<i>Tides</i>", "year": 2019.0, "in": {"name": "Icarus"}}\n', "in.name"),
        ('{"id": "1", "title": "Tides", "issued": {"date-parts": [[2019, 3]]}, "in": ["Icarus"]}\n', "in"),
        ("ID,Title,Publication Year,Source Title\n1,Tides,2019, Icarus\n", "source title"),
        ("TY  - JOUR\nTI  - Tides\nPY  - 2019/03/04/\nJO  - Icarus\nID  - 1\nER  - \n", "JO"),
        ("PMID- 1\nDP  - 2019 Mar\nTI  - Tides\nJT  - Icarus\n\n", "JT"),
        ("@article{a, title={Tides}, year=2019, journal={{I}carus}}\n", "journal"),
        (MARC, "773$t"),
        (OAI, "source"),
        (PUBMED, "Journal/Title"),
    ],
)
def test_every_format_gives_its_title_year_and_own_columns(content, journal, tmp_path):
    (tmp_path / "papers").write_text(content)
    found = kept_in(tmp_path / "papers", "Title", "year", f"journal={journal}", "nothing")
    assert found == {"title": "Tides", "year": "2019", "journal": "Icarus", "nothing": None}


def test_typed_columns_are_kept_as_text(tmp_path):
    columns = {
        "id": ["1"],
        "title": ["Tides"],
        "date": pa.array([17_999], pa.date32()),
        "authors": [["A", "B"]],
    }
    pq.write_table(pa.table(columns), tmp_path / "papers.parquet")
    found = kept_in(tmp_path / "papers.parquet", "year", "date", "authors")
    assert found == {"year": "2019", "date": "2019-04-13", "authors": "A; B"}


@pytest.mark.parametrize("date", ["43528", "04/03/19"])
def test_a_date_with_no_whole_year_is_not_guessed_and_the_note_says_why(date, tmp_path):
    (file := tmp_path / "papers.csv").write_text(f"id,title,date\n1,Tides,{date}\n")
    assert kept_in(file, "year") == {"year": None}
    (note,) = missing_field_notes(parse_keep(["year"]), {}, find_sources([file], ReadOptions()))
    assert "four digits" in note


@pytest.mark.parametrize("arguments", [["status"], ["a=x", "A=y"], ["a="]])
def test_names_that_would_clash_are_refused(arguments):
    with pytest.raises(UsageError, match="--keep"):
        parse_keep(arguments)


def test_a_changed_value_is_a_change_with_no_rescoring(spark, night, index, sample_rows, tmp_path):
    rows = [row | {"year": 2001} for row in sample_rows]
    report = night(rows, keep=["title", "year", "yaer"])
    assert (report["counts"]["scored"], report["counts"]["changed"]) == (0, 200)
    assert [note for note in report["notes"] if "'yaer'" in note and "'year'" in note]

    counts = night(
        [rows[0] | {"year": "2002-05"}, rows[1], {"id": rows[2]["id"], "deleted": True}], delta=True
    )["counts"]
    assert (counts["scored"], counts["changed"]) == (0, 1)
    changed, _ = exported(index, since=2)
    assert (changed["title"], changed["year"], changed["yaer"]) == (rows[0]["title"], 2002, None)
    years = hmltc.spark_index(index).groupBy("year").count().collect()
    assert dict(years) == {2001: 198, 2002: 1}

    night([], delta=True, keep="")
    assert "year" not in exported(index, since=2)[0]


def test_a_table_keeps_its_columns(spark, model, tmp_path):
    frame = spark.createDataFrame([("1", "Tides", 2019)], "id string, title string, year int")
    hmltc.classify(model, frame, out=tmp_path / "index", keep="year")
    assert exported(tmp_path / "index")[0]["year"] == 2019


@pytest.mark.engine
def test_kept_fields_in_each_format(tmp_path):
    index = tmp_path / "index"
    id_ = item(1)
    publish_night(
        index, {id_: {"math": 1}}, kept={id_: {"title": '=1,"x"', "year": 2019}}, familiar={id_: True}
    )
    (row,) = csv.DictReader(io.StringIO(text(index, "csv")))
    assert (row["familiar"], row["title"], row["year"]) == ("true", '\'=1,"x"', "2019")
    (update,) = json.loads(text(index, "solr"))
    assert [update[f"hmltc_{name}"]["set"] for name in ("familiar", "title", "year")] == [
        True,
        '=1,"x"',
        2019,
    ]
    hmltc.export(index, to="parquet", out=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["year"].to_pylist() == [2019]
    hmltc.export(index, to="dspace", out=tmp_path / "dspace", field_names={"year": "local.hmltc.year"})
    (cells,) = csv.DictReader(io.StringIO((tmp_path / "dspace/part-000001.csv").read_text()))
    assert cells["local.hmltc.year"] == "2019"
