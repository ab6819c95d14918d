import hashlib
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.catalogue_files import marc, marcxml

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.engines.spark import reading
from hmltc.engines.spark.session import spark_job

pytestmark = pytest.mark.usefixtures("spark")


def paper(id_, title=None, labels=("cs",), **more):
    return {"id": id_, "title": title or f"Paper number {id_} of {len(id_)}", "labels": list(labels)} | more


def papers_of(folder, *splits):
    return {row["id"]: row for row in Corpus.open(folder).papers(*splits or SPLITS).head(10_000)}


def test_splits_follow_the_hash_of_the_id(corpus):
    for split, tenths in {"train": range(8), "dev": [8], "test": [9]}.items():
        ids = papers_of(corpus, split)
        assert ids
        assert all(int(hashlib.sha1(id_.encode()).hexdigest()[:8], 16) % 10 in tenths for id_ in ids)


def test_topic_counts_include_descendants_once(corpus, sample_rows):
    opened = Corpus.open(corpus)
    counts = dict(zip(opened.taxonomy.ids, opened.labelled(*SPLITS).topic_counts(), strict=True))
    under_cs = [
        r for r in sample_rows if any(x.startswith("cs") or x == "bio.informatics" for x in r["labels"])
    ]
    assert counts["cs"] == len(under_cs)


def test_every_record_is_accounted_for(tmp_path, sample, write_jsonl, cli, monkeypatch):
    monkeypatch.setattr(reading, "PART_BYTES", 300)  # Line numbers must hold across the parts of a file.
    rows = [
        *map(paper, ["0704.0010", "0704.001", "007", "7"]),
        paper("twice", "First version"),
        paper("twice", "Second version", ["math", "nonsense", "math"]),
        paper("original", "Same <i>text</i>", []),
        paper("copy", "same text."),
        paper("blank", "<jats:p/>", abstract="[No abstract available]"),
        paper("gone"),
        {"id": "gone", "deleted": True},
        "",
        '{"id": "cut short',
        {"title": "A paper without an id"},
    ]
    source, out = write_jsonl(tmp_path / "in [1].jsonl", rows), tmp_path / "out [1] 100%"
    result = cli("prepare", source, "--taxonomy", sample / "taxonomy.tsv", "--out", out, "--json").json
    fates = {"kept": 7, "duplicate": 2, "same_text": 1, "no_text": 1, "deleted": 1, "rejected": 1}
    assert result["counts"] == {"read": 13, "labelled": 6, "cut": 0, "made_id": 1} | fates
    assert result["unknown_labels"] == {"labels": 1, "uses": 1, "examples": ["'nonsense'"]}
    kept = papers_of(out)
    assert {"0704.0010", "0704.001", "007", "7", "copy"} <= kept.keys()
    assert (kept["twice"]["title"], kept["twice"]["labels"]) == ("Second version", ["math"])
    dropped = pq.read_table(out / "dropped").to_pylist()
    assert sorted(row["line"] for row in dropped) == [5, 7, 9, 10, 11, 13]
    assert result["rejects"][0].startswith(f"{source}, line 13: not valid JSON")


def test_no_paper_sits_in_two_given_splits(tmp_path, sample, write_jsonl):
    train = tmp_path / "train.parquet"
    pq.write_table(pa.Table.from_pylist([paper("1"), paper("2", "Leaked"), paper("3")]), train)
    dev = tmp_path / "dev.csv"
    dev.write_text("id,title,labels\n3,Again,cs;math\n04,Four,cs\n")
    test = write_jsonl(tmp_path / "test.jsonl", [paper("5", "leaked")])
    hmltc.prepare(train, dev=dev, test=test, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "c")
    assert [sorted(papers_of(tmp_path / "c", split)) for split in SPLITS] == [["1"], ["04", "3"], ["5"]]


def test_a_table_replaces_the_labels(tmp_path, sample):
    (tmp_path / "labels.tsv").write_text("id\tlabels\nsample-001\tmath;bio\nsample-001\tcs\nSAMPLE-002\tcs\n")
    result = hmltc.prepare(
        sample / "papers.jsonl",
        taxonomy=sample / "taxonomy.tsv",
        labels=tmp_path / "labels.tsv",
        out=tmp_path / "c",
    )
    assert (result["counts"]["labelled"], result["labelled_ids_not_found"]) == (1, 1)
    assert result["unmatched_labels"] == [{"id": "SAMPLE-002", "near": "sample-002"}]
    assert sorted(papers_of(tmp_path / "c")["sample-001"]["labels"]) == ["bio", "cs", "math"]


def test_an_input_that_is_replaced_under_the_run_is_refused(spark, tmp_path, sample_rows, write_jsonl):
    source = write_jsonl(tmp_path / "in.jsonl", sample_rows)
    inputs = reading.Inputs.of(spark, find_sources([source], ReadOptions()))
    wanted = spark.createDataFrame(
        inputs.scan(lambda records: {}, pa.schema([])).select("position", "record_hash").collect()
    )
    write_jsonl(source, [paper("newest"), *sample_rows])
    with pytest.raises(InputError, match="changed while it was being read"):
        inputs.check_unchanged()
    with pytest.raises(InputError, match="changed while it was being read"), spark_job("Reading"):
        inputs.fetch(
            wanted, lambda records: {"id": records["id"]}, pa.schema([("id", pa.string())])
        ).collect()


def test_corrections_are_learned_as_classify_applies_them(tmp_path, sample, write_jsonl):
    rows = [paper("twin", "Same text"), paper("10.5555/AB", "Same text"), paper("withdrawn"), paper("twice")]
    rows += [paper("10.5555/x", "Old"), paper("10.5555/X", "New"), *[paper(str(n)) for n in range(250)]]
    source = write_jsonl(tmp_path / "in.jsonl", [*rows, {"id": "late", "title": "T", "withdrawn": True}])
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text(
        "id,topics,deleted\n10.5555/ab,math,\nwithdrawn,bio,\nwithdrawn,,true\ntwice,bio,\n7,nonsense,\n"
    )
    second.write_text("id,topics\ntwice,math\n")
    options = {"taxonomy": sample / "taxonomy.tsv", "out": tmp_path / "c", "reuse": True}
    result = hmltc.prepare(source, corrections=[first, second], **options)
    kept = papers_of(tmp_path / "c")
    labels = {id_: kept[id_]["labels"] for id_ in kept if not id_.isdigit()}
    assert labels == {
        "10.5555/AB": ["math"],
        "withdrawn": ["cs"],
        "twice": ["math"],
        "10.5555/X": ["cs"],
        "late": [],
    }
    notes = "\n".join(result["notes"])
    assert "line 6: no topic 'nonsense'" in notes and "--field deleted=withdrawn" in notes

    second.write_text("id,topics\n10.5555/AB,math\ntwice,math\n")  # says the same in other words
    assert hmltc.prepare(source, corrections=second, **options)["up_to_date"]
    assert hmltc.prepare(source, despite_corrections=True, **options)["up_to_date"]


def test_a_change_that_keeps_the_size_and_the_date_is_seen(tmp_path, sample, write_jsonl):
    source = write_jsonl(tmp_path / "in.jsonl", [paper("1", "Tides")])
    options = {"taxonomy": sample / "taxonomy.tsv", "out": tmp_path / "c", "reuse": True}
    hmltc.prepare(source, **options)
    before = source.stat()
    write_jsonl(source, [paper("1", "Winds")])
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "up_to_date" not in hmltc.prepare(source, **options)
    assert papers_of(tmp_path / "c")["1"]["title"] == "Winds"


@pytest.mark.parametrize("has_table", [False, True])
def test_a_catalogue_under_dewey_keeps_its_metadata_but_for_dewey(tmp_path, cli, has_table):
    lines = ["082 04$a550", "084 ##$a38.90$2bk", "100 1#$aRoe, Jane", "650 #0$aBays"]
    records = [marc("1", f"245 10$aTides of {agency}", *lines, agency=agency) for agency in ("DLC", "OCoLC")]
    (tmp_path / "in.xml").write_text(marcxml(*records, marc("2", "245 10$aWars", "082 04$a900")))
    (tmp_path / "ddc.csv").write_text("id,parent,name\n500,,Science\n550,500,Earth\n900,,History\n")
    (tmp_path / "labels.csv").write_text("id,labels\n(DLC)1,Earth\n(OCoLC)1,Earth\n2,History\n")
    table = ["--labels", tmp_path / "labels.csv"] * has_table
    printed = cli(
        "prepare", tmp_path / "in.xml", "--taxonomy", tmp_path / "ddc.csv", "--out", tmp_path / "c", *table
    ).out
    kept = {
        id_: (row["labels"], row["classes"], row["authors"]) for id_, row in papers_of(tmp_path / "c").items()
    }
    tides = (["550"], ["bk:38.90"], ["Roe, Jane"])
    assert kept == {"(DLC)1": tides, "(OCoLC)1": tides, "2": (["900"], [], [])}
    assert Corpus.open(tmp_path / "c").fields == {"authors": 2, "classes": 2}
    assert "Class numbers of ddc spell out the labels" in printed and "Science" not in printed


def test_ambiguous_labels_name_the_flag_that_merges_them(cli, tmp_path, write_jsonl):
    (tmp_path / "t.csv").write_text("id,parent,name\nA,,Anatomy\nC,,Diseases\nA1,A,Eye\nC1,C,Eye\n")
    source = write_jsonl(tmp_path / "in.jsonl", [paper("1", labels=["Eye"]), paper("22", labels=["Anatomy"])])
    line = ["prepare", source, "--taxonomy", tmp_path / "t.csv", "--out", tmp_path / "c"]
    assert "--merge-names" in cli(*line).out
    result = cli(*line, "--merge-names", "--json").json
    papers = {topic["name"]: sum(topic[split] for split in SPLITS) for topic in result["topics"]}
    assert (papers, result["unknown_labels"]) == ({"Anatomy": 2, "Diseases": 1, "Eye": 1}, {})


def test_the_order_of_the_input_changes_nothing(tmp_path, sample, sample_rows, write_jsonl, corpus):
    source = write_jsonl(tmp_path / "reversed.jsonl", sample_rows[::-1])
    result = hmltc.prepare(source, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "c")
    assert result["fingerprint"] == Corpus.open(corpus).fingerprint
    assert list(papers_of(tmp_path / "c")) == list(papers_of(corpus))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([paper("1", labels=["Q.1"]), paper("2", labels=["Q.2"])], "None of the labels is a topic"),
        ([paper("1"), "{bad", "{worse"], "2 of 3 records are rejected"),
    ],
)
def test_hopeless_input_stops_the_job(tmp_path, sample, write_jsonl, cli, rows, message):
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    outcome = cli("prepare", source, "--taxonomy", sample / "taxonomy.tsv", "--out", tmp_path / "c")
    assert (outcome.code, message in outcome.err) == (3, True)
    assert not (tmp_path / "c").exists()
