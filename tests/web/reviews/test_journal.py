import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.web.reviews.journal import Conflict, Journal, ReviewDecision


@pytest.fixture
def index(tmp_path):
    return Location.of(tmp_path)


def test_two_peoples_decisions_are_both_kept_and_the_later_counts(index):
    first = Journal(index)
    second = Journal(index)
    first.decide(ReviewDecision(paper="p", topics=("a",), reviewer="one"))
    second.decide(ReviewDecision(paper="p", topics=("b",), reviewer="two"))
    first.refresh()
    for journal in (first, second, Journal(index)):
        assert [decision.reviewer for decision in journal.history("p")] == ["one", "two"]
        assert journal.latest()["p"].topics == ("b",)


def test_a_clock_that_is_ahead_does_not_outrank_a_later_decision(index):
    Journal(index).decide(
        ReviewDecision(paper="p", topics=("a",), time=datetime.now(UTC) + timedelta(hours=1))
    )
    Journal(index).decide(ReviewDecision(paper="p", topics=("b",)))
    assert Journal(index).latest()["p"].topics == ("b",)


def test_undoing_brings_back_the_decision_before(index):
    journal = Journal(index)
    first = journal.decide(ReviewDecision(paper="p", topics=("a",)))
    second = journal.decide(ReviewDecision(paper="p", topics=("b",)))
    Journal(index).withdraw("p", second.id)
    assert Journal(index).latest() == {"p": first}
    journal.withdraw("p", first.id)
    assert Journal(index).latest() == {}


def test_a_decision_that_is_sent_twice_is_kept_once(index):
    journal = Journal(index)
    journal.decide(ReviewDecision(id="same", paper="p", topics=("a",)))
    journal.decide(ReviewDecision(id="same", paper="p", topics=("a",)))
    assert len(Journal(index).entries("p")) == 1


def test_writers_at_the_same_time_lose_nothing(index, monkeypatch):
    monkeypatch.setattr("hmltc.web.reviews.journal.ENTRIES_PER_FILE", 7)
    journals = [Journal(index), Journal(index)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: journals[n % 2].decide(ReviewDecision(paper=str(n), topics=())), range(60)))
    assert Journal(index).latest().keys() == set(map(str, range(60)))


def test_what_was_confirmed_survives_a_kill(index):
    script = (
        "import itertools, sys\n"
        "from hmltc.web.reviews.journal import Journal, Location, ReviewDecision\n"
        "journal = Journal(Location.of(sys.argv[1]))\n"
        "for n in itertools.count():\n"
        "    print(journal.decide(ReviewDecision(paper=str(n), topics=('a',))).paper, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, str(index)], stdout=subprocess.PIPE, text=True
    ) as writer:
        confirmed = [writer.stdout.readline().strip() for _ in range(20)]
        writer.send_signal(signal.SIGKILL)
        confirmed += writer.stdout.read().split()
    assert set(confirmed) <= Journal(index).latest().keys()


def test_a_failed_save_is_not_counted_and_not_written_later(index, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    journal = Journal(index)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Location, "write_bytes", fail)
        journal.decide(ReviewDecision(paper="lost", topics=()))
    journal.decide(ReviewDecision(paper="kept", topics=()))
    assert list(journal.latest()) == list(Journal(index).latest()) == ["kept"]


def test_a_damaged_line_is_named(index):
    Journal(index).decide(ReviewDecision(paper="p", topics=()))
    (file,) = (index / "review").files()
    file.write_bytes(file.read_bytes() + b'{"kind": "deci')
    with pytest.raises(InputError, match=f"{file.name}, line 2, is damaged"):
        Journal(index)


def test_a_decision_on_a_paper_that_someone_else_has_since_decided_is_not_written(index):
    journal = Journal(index)
    theirs = Journal(index).decide(ReviewDecision(paper="p", topics=("a",)), expected="")
    with pytest.raises(Conflict):
        journal.decide(ReviewDecision(paper="p", topics=("b",)), expected="")
    mine = journal.decide(ReviewDecision(paper="p", topics=("a", "b")), expected=theirs.id)
    assert journal.decide(mine, expected=theirs.id) == mine
    journal.withdraw("p", mine.id)
    assert [entry.kind for entry in Journal(index).entries("p")] == ["decision", "decision", "withdrawal"]
