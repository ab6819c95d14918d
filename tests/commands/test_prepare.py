import hashlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hmltc
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.engines.spark import prepare, reading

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
    monkeypatch.setattr(reading, "_PART_BYTES", 300)  # Line numbers must hold across the parts of a file.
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


@pytest.mark.parametrize("moment", ["_local_ids", "_write_papers"])
def test_an_input_that_is_replaced_under_the_run_is_refused(
    moment, cli, tmp_path, sample, sample_rows, write_jsonl, monkeypatch
):
    """While it is first read, and between its two readings."""

    def replace_first(*arguments, go_on=getattr(prepare, moment)):  # noqa: B008
        write_jsonl(source, [paper("newest"), *sample_rows])
        return go_on(*arguments)

    source = write_jsonl(tmp_path / "in.jsonl", sample_rows)
    monkeypatch.setattr(prepare, moment, replace_first)
    outcome = cli("prepare", source, "--taxonomy", sample / "taxonomy.tsv", "--out", tmp_path / "c")
    assert (outcome.code, f"{source} changed while it was being read" in outcome.err) == (3, True)
    assert not (tmp_path / "c").exists()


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
