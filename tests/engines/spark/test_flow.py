"""Every kind of Spark job once, on the sample. This file is also run on older Sparks, and through Connect."""

import json
import os
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F
from support.nights import predicted, ris, rows_of

import hmltc
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.engines.spark import sequences
from hmltc.engines.spark.compat import is_connect, repartition_round_robin
from hmltc.engines.spark.parquet import scan_files
from hmltc.engines.spark.session import spark_job
from hmltc.models.preprocessing import InProcess

pytestmark = pytest.mark.usefixtures("spark")


def test_the_session_is_of_the_kind_under_test(spark):
    assert is_connect(spark) == ("HMLTC_TEST_CONNECT" in os.environ)
    assert spark.version.startswith(os.environ.get("HMLTC_TEST_SPARK_VERSION", ""))


def test_prepare_keeps_every_paper_once(corpus, sample_rows):
    papers = Corpus.open(corpus).papers(*SPLITS).head(1000)
    assert sorted(papers.ids.to_pylist()) == sorted(row["id"] for row in sample_rows)


def test_prepare_with_splits_labels_and_rejects(tmp_path, sample, sample_rows, write_jsonl):
    train = write_jsonl(tmp_path / "train.jsonl", [*sample_rows[:40], "{bad", sample_rows[40] | {"id": "x"}])
    test = write_jsonl(tmp_path / "test.jsonl", sample_rows[40:42])
    (tmp_path / "labels.csv").write_text("id,labels\nsample-001,math;nonsense\nSAMPLE-002,cs\n")
    options = {"taxonomy": sample / "taxonomy.tsv", "labels": tmp_path / "labels.csv", "test": test}
    result = hmltc.prepare(train, out=tmp_path / "c", **options)
    assert [result["splits"][split]["papers"] for split in SPLITS] == [40, 0, 2]
    assert result["unmatched_labels"] == [{"id": "SAMPLE-002", "near": "sample-002"}]
    assert pq.read_table(tmp_path / "c/dropped")["line"].to_pylist() == [41, 42]


def test_concepts_are_counted_over_the_corpus(mined):
    concepts = pq.read_table(mined / "concepts.parquet")
    assert "black hole" in concepts["name"].to_pylist()
    assert pq.read_table(mined / "cooccurrences.parquet").num_rows


def test_training_counts_as_it_does_in_process(corpus, tmp_path):
    schema = pa.schema([("word", pa.string()), ("uses", pa.int64())])

    def words(papers):
        return pa.table({"word": pc.utf8_split_whitespace(papers.titles).flatten()})

    def uses(papers):
        table = words(papers)
        return table.append_column("uses", pa.repeat(1, len(table)))

    papers = Corpus.open(corpus).labelled("train", "dev")
    expected = InProcess().count(papers, words, 2)
    assert expected
    assert sequences.count(papers, words, 2) == expected
    sequences.write(papers, uses, schema, Location.of(tmp_path), 500)
    shards = [pq.read_table(file) for file in tmp_path.iterdir()]
    assert max(map(len, shards)) == 500
    assert Counter(pa.concat_tables(shards)["word"].to_pylist()) == InProcess().count(papers, words, 1)


def test_two_nights(model, sample, sample_rows, tmp_path, write_jsonl):
    index = tmp_path / "index"
    hmltc.classify(model, sample / "papers.jsonl", out=index)
    assert rows_of(index) == predicted(model, sample_rows)

    rows = [sample_rows[0] | {"title": "Black holes"}, *sample_rows[1:198]]
    tonight = write_jsonl(tmp_path / "tonight.jsonl", [*rows, json.dumps(sample_rows[198])[:60]])
    (tmp_path / "library.ris").write_text(ris("1", "Wolves in winter") + ris("1", "Planar graphs"))
    (tmp_path / "fixes.csv").write_text("id,topics\nSAMPLE-003,math\n")
    inputs = [tonight, tmp_path / "library.ris"]
    report = hmltc.classify(model, inputs, out=index, corrections=tmp_path / "fixes.csv")
    expected = {"scored": 3, "unchanged": 197, "rejected": 1, "spared": 1, "removed": 1}
    assert {name: report["counts"][name] for name in expected} == expected
    assert report["unmatched_corrections"] == [{"id": "SAMPLE-003", "near": "sample-003"}]
    found = rows_of(index)
    assert len(found) == 201
    assert found.items() >= predicted(model, [*rows, sample_rows[198]]).items()


def test_evidence_is_stored(model, sample_rows, tmp_path, write_jsonl):
    hmltc.classify(
        model, write_jsonl(tmp_path / "in.jsonl", sample_rows[:5]), out=tmp_path / "i", explain=True
    )
    evidence = pq.read_table(tmp_path / "i/versions/000001/rows")["evidence"].to_pylist()
    assert [any(topic["words"] for topic in paper) for paper in evidence] == [True] * 5


def test_the_udf_works_on_ones_own_data_frame(spark, model):
    texts = [("Black hole mergers", None), (None, None), ("Planar graphs", "The chromatic number")]
    frame = spark.createDataFrame(texts, "name string, summary string").repartition(3)
    rows = frame.select("name", hmltc.spark_udf(model)("name", "summary").alias("row")).collect()
    expected = hmltc.load(model).predict([{"title": t, "abstract": a} for t, a in texts]).to_pylist()
    found = {row.name: row.row.asDict(recursive=True) for row in rows}
    for (title, _), row in zip(texts, expected, strict=True):
        assert (found[title]["status"], found[title]["ranking"]) == (row["status"], row["ranking"])
        assert [topic["id"] for topic in found[title]["topics"]] == [topic["id"] for topic in row["topics"]]


def test_an_error_in_a_task_is_hmltcs_own(spark, tmp_path):
    (tmp_path / "part.parquet").write_text("cut short")
    schema = pa.schema([("id", pa.string())])
    with pytest.raises(InputError, match=r"part\.parquet is damaged"), spark_job("Reading"):
        scan_files(
            spark, [Location.of(tmp_path / "part.parquet")], schema, lambda rows: rows, schema
        ).collect()


def test_parts_are_spread_evenly(spark):
    rows = (
        repartition_round_robin(spark.range(14), F.col("id"), 7)
        .select("id", F.spark_partition_id())
        .collect()
    )
    assert dict(rows) == {number: number % 7 for number in range(14)}
