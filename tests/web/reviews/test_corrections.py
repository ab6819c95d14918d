"""Rows of files against decisions in review, over real nights."""

import os
import shutil
import time

import pyarrow as pa
import pytest
from support.nights import directs, without_spark
from support.release import RELEASES

import hmltc
from hmltc.core.storage import Location
from hmltc.web.reviews.corrections import current_corrections
from hmltc.web.reviews.journal import Journal, ReviewDecision

MODEL = RELEASES / "0.2.0/models/fast"
COLLECTION = RELEASES / "0.2.0/collection.jsonl"
P = "sample-003"
Q = "sample-004"


class Nights:
    def __init__(self, folder):
        self.index = folder / "index"
        self.file = folder / "corrections.csv"

    def run(self, *rows, age=0, **options):
        """`rows` are tonight's file, which was saved `age` seconds ago. Gives the corrected papers' topics."""
        self.file.write_text("".join(f"{row}\n" for row in ("id,topics,deleted", *rows)))
        os.utime(self.file, (time.time() - age,) * 2)
        with without_spark():
            given = self.file if rows else None
            self.report = hmltc.classify(MODEL, COLLECTION, out=self.index, corrections=given, **options)
        return directs(self.index, corrected_only=True)

    def decide(self, paper, *topics):
        return self.journal().decide(ReviewDecision(paper=paper, topics=topics))

    def journal(self):
        return Journal(Location.of(self.index))

    def rebuild(self):
        shutil.rmtree(self.index / "versions")
        (self.index / "manifest.json").unlink()


@pytest.fixture
def nights(tmp_path):
    nights = Nights(tmp_path)
    nights.run()
    return nights


def test_a_file_that_is_given_every_night_does_not_overrule_a_later_decision(nights):
    assert nights.run(f"{P},math,") == {P: ["math"]}
    nights.decide(P, "bio")
    assert nights.run(f"{P},math,") == {P: ["bio"]}
    assert nights.report["corrections_passed_over"] == [f"{P}: a later decision in review counts instead"]
    assert nights.run(f"{P},cs,") == {P: ["cs"]}
    assert nights.run() == {P: ["cs"]}
    assert nights.run(f"{P},,true") == {P: ["bio"]}
    assert "takes back no decision" in nights.report["corrections_passed_over"][0]


def test_a_file_that_was_saved_before_a_decision_loses_even_on_its_first_night(nights):
    nights.decide(P, "bio")
    assert nights.run(f"{P},math,", age=60) == {P: ["bio"]}


def test_undoing_an_applied_decision_takes_the_correction_back(nights):
    nights.run(f"{P},math,")
    decisions = [nights.decide(P, "bio"), nights.decide(Q)]
    assert nights.run() == {P: ["bio"], Q: []}
    for decision in decisions:
        nights.journal().withdraw(decision.paper, decision.id)
    assert nights.run() == {P: ["math"]}


def test_decisions_count_before_any_night_has_applied_them(nights):
    of_first_release = pa.table({"id": [" p", "q"], "labels": [["a"], ["a"]]})
    nights.decide("p", "b")
    found = current_corrections(of_first_release, Location.of(nights.index))
    assert found.to_pydict() == {"id": ["p", "q"], "labels": [["b"], ["a"]]}


def test_decisions_outlive_their_folder_and_can_still_be_withdrawn(nights):
    decision = nights.decide(P, "bio")
    nights.decide(Q, "cs")
    nights.run()
    shutil.rmtree(nights.index / "review")
    for _ in range(2):
        assert nights.run(keep_versions=1) == {P: ["bio"], Q: ["cs"]}
        assert [note for note in nights.report["notes"] if "has lost 2" in note]
    nights.journal().withdraw(P, decision.id)
    assert nights.run() == {Q: ["cs"]}


@pytest.mark.parametrize("has_row_times", [True, False])
def test_in_a_rebuilt_index_an_old_row_of_an_appended_file_stays_old(nights, has_row_times):
    nights.decide(Q, "bio")
    rows = [f"{P},math,", f"{Q},cs,"]
    assert nights.run(*rows) == {P: ["math"], Q: ["cs"]}
    nights.decide(P, "bio")
    nights.rebuild()
    if not has_row_times:
        (nights.index / "review/row-times.parquet").unlink()
    found = nights.run(*rows, "sample-005,physics,")
    assert found == {P: ["bio"], Q: ["cs" if has_row_times else "bio"], "sample-005": ["physics"]}
    assert len(nights.report["corrections_passed_over"]) == 2 - has_row_times


def test_a_row_stays_old_though_the_rebuilt_index_began_without_its_file(nights):
    nights.run(f"{P},math,")
    nights.decide(P, "bio")
    nights.rebuild()
    nights.run()
    assert nights.run(f"{P},math,", f"{Q},cs,") == {P: ["bio"], Q: ["cs"]}
