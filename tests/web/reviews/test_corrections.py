import os
import time

import pyarrow as pa
import pytest

from hmltc.core.storage import Location
from hmltc.index.corrections import MergedCorrections
from hmltc.web.reviews.corrections import current_corrections, file_corrections, with_decisions
from hmltc.web.reviews.journal import Journal, ReviewDecision


class Nights:
    """The corrections of one index, night after night."""

    def __init__(self, folder):
        self.index = Location.of(folder)
        self.file = folder / "corrections.csv"
        self.stored = None

    def run(self, rows=None, age=0):
        """`rows` are tonight's file, which was saved `age` seconds ago."""
        self.file.touch()
        os.utime(self.file, (time.time() - age,) * 2)
        labels = as_dict(file_corrections(self.stored)) | (rows or {})
        table = pa.table({"id": list(labels), "labels": list(labels.values())})
        merged = MergedCorrections(table, frozenset(rows or ()), [])
        result = with_decisions(merged, self.stored, self.index, [Location.of(self.file)])
        self.stored = result.table
        self.passed_over = result.passed_over
        return as_dict(result.table)

    def decide(self, paper, *topics):
        return Journal(self.index).decide(ReviewDecision(paper=paper, topics=topics))


def as_dict(table):
    return {row["id"]: row["labels"] for row in table.to_pylist()} if table else {}


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def test_a_file_that_is_given_every_night_does_not_overrule_a_later_decision(nights):
    assert nights.run({"p": ["a"]}) == {"p": ["a"]}
    nights.decide("p", "b")
    assert nights.run({"p": ["a"]}) == {"p": ["b"]}
    assert nights.passed_over == ["p: a later decision in review counts instead"]
    assert nights.run({"p": ["c"]}) == {"p": ["c"]}
    assert nights.run() == {"p": ["c"]}


def test_a_file_that_was_saved_before_a_decision_loses_even_on_its_first_night(nights):
    nights.decide("p", "b")
    assert nights.run({"p": ["a"]}, age=60) == {"p": ["b"]}


def test_undoing_an_applied_decision_takes_the_correction_back(nights):
    nights.run({"p": ["a"]})
    decisions = [nights.decide("p", "b"), nights.decide("q")]
    assert nights.run() == {"p": ["b"], "q": []}
    for decision in decisions:
        Journal(nights.index).withdraw(decision.paper, decision.id)
    assert nights.run() == {"p": ["a"]}


def test_decisions_count_before_any_night_has_applied_them(nights):
    of_first_release = pa.table({"id": [" p", "q"], "labels": [["a"], ["a"]]})
    nights.decide("p", "b")
    assert as_dict(current_corrections(of_first_release, nights.index)) == {"p": ["b"], "q": ["a"]}
