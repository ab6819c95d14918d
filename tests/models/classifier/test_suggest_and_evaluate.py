"""What `suggest` and `evaluate` say, of a scorer that is simple enough to work out by hand."""

import io
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from support.scorers import MEDICINE, NameCounter, promising

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.papers import Papers
from hmltc.data.readers.base import ReadOptions
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import measure_outcomes, outcomes_on
from hmltc.models.classifier.learned import Learned
from hmltc.scoring.decisions import Policy
from hmltc.scoring.evaluation import testset
from hmltc.scoring.evaluation.metrics import in_words
from hmltc.scoring.evaluation.settings_table import SettingsTable

CLASSIFIER = promising(NameCounter(MEDICINE), MEDICINE)
NOTHING_LEARNED = Learned(np.zeros(0, np.int64), np.zeros(0, np.int64))
PAPERS = [
    {"id": "1", "title": "aged " * 9 + "adult " * 2, "labels": ["aged"]},  # The scores are 0.9 and 0.67.
    {"id": "2", "title": "bronchoma " * 3, "labels": ["lung", "aged"]},  # 0.75
    {"id": "3", "title": "cancer", "labels": ["cancer"]},  # 0.5
    {"id": "4", "title": "adult " * 19, "labels": ["adult", "aged"]},  # 0.95
]


@pytest.fixture
def evaluated(tmp_path, write_jsonl):
    def evaluate(papers, classifier=CLASSIFIER):
        tests = testset.TestSet.open([write_jsonl(tmp_path / "test.jsonl", papers)], None, ReadOptions())
        table = SettingsTable(Policy(classifier.decider, MEDICINE))
        resolver = LabelResolver.of(MEDICINE, "all")
        outcomes = outcomes_on(tests, classifier, resolver, NOTHING_LEARNED, table=table)
        return measure_outcomes(classifier, outcomes), table, tests

    return evaluate


def test_direct_topics_are_measured_against_the_labels_as_given(evaluated):
    figures, _, _ = evaluated(PAPERS)
    assert (figures["direct_micro_precision"], figures["direct_micro_recall"]) == (2 / 4, 2 / 6)
    assert figures["hierarchical_precision"] == 7 / 9
    assert figures["share_with_topic"] == 3 / 4
    assert figures["direct_calibration_error"] == pytest.approx((2 / 3 + 0.75 + 0.1 + 0.05) / 4)
    assert in_words(figures).startswith(
        "5 of 10 subjects that the model gives are right, and it finds 3 of 10"
    )
    adult = figures["by_topic"][MEDICINE.column["adult"]]
    assert (adult["papers"], adult["precision"]) == (3, 1)
    assert (adult["direct_papers"], adult["direct_assigned"], adult["direct_precision"]) == (1, 2, 0.5)


def test_the_baseline_gives_every_paper_the_commonest_labels(evaluated):
    examples = np.zeros(len(MEDICINE), int)
    examples[MEDICINE.columns(pa.array(["aged", "lung", "cancer"]))] = [9, 5, 2]
    figures, _, _ = evaluated(
        PAPERS, replace(CLASSIFIER, facts=replace(CLASSIFIER.facts, own_papers=examples))
    )
    assert (figures["baseline_topics"], figures["baseline_top_1_accuracy"]) == (2, 3 / 4)
    assert (figures["baseline_precision"], figures["baseline_recall"]) == (4 / 8, 4 / 6)


def test_the_tables_show_what_other_settings_would_give(evaluated):
    _, table, _ = evaluated(PAPERS)
    rows = {row["threshold"]: row for row in table.by_threshold()}
    assert list(rows) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    assert [threshold for threshold, row in rows.items() if row["is_own"]] == [0.6]
    assert [rows[0.4][key] for key in ("precision", "recall", "share_with_topic")] == [3 / 5, 3 / 6, 1]
    assert [rows[0.8][key] for key in ("precision", "recall", "f1", "share_with_topic")] == [
        1,
        2 / 6,
        0.5,
        0.5,
    ]
    assert table.by_precision()[2] == {
        "requested": 0.9,
        "accepted": 2 / 4,
        "precision": 1,
        "recall": 2 / 6,
        "accepted_recall": 2 / 3,
    }


def test_the_last_record_with_an_id_counts_as_in_prepare(evaluated):
    records = [
        {"id": "10.1000/ABC", "title": "aged aged", "labels": ["lung"]},
        {"id": "2", "title": "lung lung", "labels": ["aged"]},
        {"id": "10.1000/abc", "title": "aged aged", "labels": ["aged"]},
        {"id": "2", "deleted": True},
    ]
    figures, _, tests = evaluated(records)
    assert (figures["papers"], figures["direct_micro_f1"], tests.left_out["duplicate"]) == (1, 1, 2)
    assert "last record deletes them" in " ".join(tests.notes(LabelResolver.of(MEDICINE, "all")))


@pytest.fixture
def suggest(cli, monkeypatch):
    monkeypatch.setattr(Classifier, "load", lambda folder: replace(CLASSIFIER, manifest={"calibrated": True}))
    return lambda *arguments: cli("suggest", "model", *arguments)


def test_suggest_shows_a_subjects_own_score_and_not_its_narrower_topics(suggest):
    shown = suggest(PAPERS[0]["title"]).out
    assert "  0.90  Aged (aged)\n  0.67  Adult (adult)\n" in shown


def test_suggest_says_whether_a_paper_may_go_in_unseen_and_why_not(suggest):
    assert suggest("aged " * 20, "--precision", 0.9, "--json").json["accepted"] is True
    assert "Accepted: it may go in unseen." in suggest("aged " * 20, "--precision", 0.9).out
    assert "no subject is sure enough" in suggest("aged", "--precision", 0.9).out
    assert "cannot promise that 100%" in suggest("aged", "--precision", 1).out
    assert "for nine in ten, give 0.9" in suggest("aged", "--precision", 90).err


def test_suggest_passes_on_the_rest_of_the_record_and_names_what_is_not_read(suggest, monkeypatch):
    seen = []
    candidates = NameCounter.candidates
    monkeypatch.setattr(
        NameCounter, "candidates", lambda self, papers: seen.extend(papers) or candidates(self, papers)
    )
    monkeypatch.setattr(NameCounter, "fields", ("abstract", "authors"), raising=False)
    flags = ["--authors", "Noether, E.", "--authors", "Emil Artin", "--year", 1927, "--keywords", "rings"]
    result = suggest("aged", *flags, "--json").json
    assert (seen[0]["authors"], seen[0]["year"]) == (["Noether, E.", "Emil Artin"], 1927)
    assert seen[0]["keywords"] == ["rings"]
    assert len(result["notes"]) == 1 and "does not read year" in result["notes"][0]


def test_suggest_reads_a_pdf_from_a_file_or_from_standard_input(suggest, shared, monkeypatch):
    file = shared / "formats/pdf/jose-00070.pdf"
    (paper,) = hmltc.read(file)
    assert suggest(file, "--explain", "--json").json["paper"]["title"] == paper["title"] != ""
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    assert suggest("-", "--explain", "--json").json["paper"]["title"] == paper["title"]


def test_a_mistyped_file_name_is_not_taken_for_a_title(suggest):
    outcome = suggest("missing.pdf")
    assert outcome.code == InputError.exit_code and "missing.pdf" in outcome.err
    assert suggest("How the aged aged read a .pdf", "--json").json["direct"] == ["aged"]


def test_a_model_that_reads_no_body_takes_its_start_for_a_missing_abstract():
    papers = Papers.from_dicts([{"body": "aged aged"}, {"abstract": "lung lung", "body": "aged aged"}])
    assert CLASSIFIER.predict(papers)["direct"].to_pylist() == [["aged"], ["lung"]]
