"""DataFrames and catalogue tables, in and out. Like `test_flow.py`, it is also run through Connect."""

import pytest
from pyspark.sql import functions as F
from support.nights import predicted, rows_of
from support.release import RELEASES

import hmltc
from hmltc.data.corpus import Corpus
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import SHOWN, read_rows

_COLUMNS = ("id", "title", "abstract", "keywords", "labels")


@pytest.fixture(scope="module")
def papers(spark, sample_rows):
    rows = [tuple(row.get(name) for name in _COLUMNS) for row in sample_rows]
    schema = "id string, `Head.line` string, abstract string, keywords array<string>, labels array<string>"
    return spark.createDataFrame(rows, schema).withColumn("scan", F.lit(b"unused"))


def test_a_frame_that_is_never_the_same_twice_gives_the_corpus_of_the_file(
    spark, papers, corpus, sample, tmp_path
):
    settings = spark.sql("SET").collect()
    # Unlike `rand`, whose seed is fixed in the plan, this differs in each evaluation.
    shuffled = papers.coalesce(1).sortWithinPartitions(F.expr("reflect('java.lang.Math', 'random')"))
    options = {"taxonomy": sample / "taxonomy.tsv", "fields": {"title": "Head.line"}}
    result = hmltc.prepare(shuffled, out=tmp_path / "c", **options)
    assert result["fingerprint"] == Corpus.open(corpus).fingerprint
    assert not (tmp_path / "c/_work").exists()
    assert spark.sql("SET").collect() == settings


def test_a_table_is_classified_by_name_and_comes_back_as_a_frame(
    spark, papers, model, sample_rows, cli, tmp_path
):
    papers.withColumn("Accession Number", F.concat(F.lit("A"), "id")).withColumnRenamed(
        "id", "doc_id"
    ).createOrReplaceTempView("papers")
    index = tmp_path / "index"
    report = cli(
        "classify", model, "table:papers", "--field", "title=Head.line", "--out", index, "--json"
    ).json
    assert rows_of(index) == predicted(model, sample_rows)
    assert [note.startswith("table:papers: 'Accession Number' is not used") for note in report["notes"]] == [
        True
    ]
    frame = hmltc.spark_index(index).select("id", "status", "topics", "ranking", "model")
    assert {row.id: row.asDict(recursive=True) for row in frame.collect()} == rows_of(index)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("absent", "cannot open the table 'absent'"),
        ("numbers", "table:numbers has no title"),
        ("nothing", "table:nothing has no rows"),
    ],
)
def test_a_table_that_cannot_be_used_is_named(spark, sample, cli, tmp_path, table, message):
    spark.range(1).createOrReplaceTempView("numbers")
    spark.sql("SELECT 'a' AS id, 'b' AS title WHERE false").createOrReplaceTempView("nothing")
    outcome = cli("prepare", f"table:{table}", "--taxonomy", sample / "taxonomy.tsv", "--out", tmp_path / "c")
    assert (outcome.code, message in outcome.err) == (3, True), outcome.err
    assert not (tmp_path / "c").exists()


def test_an_index_of_the_first_release_is_a_frame_too(spark):
    index = RELEASES / "0.1.0/index"
    expected = [row for batch in read_rows(Version.current(index), SHOWN.names) for row in batch.to_pylist()]
    found = [row.asDict(recursive=True) for row in hmltc.spark_index(index).collect()]
    assert {row["id"]: row for row in found} == {row["id"]: row for row in expected}
