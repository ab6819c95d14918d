"""What is said of a recipe's cost before it starts."""

import pytest

from hmltc.commands.training.budget import check_cost
from hmltc.core import machine
from hmltc.core.errors import ClusterError
from hmltc.models.catalogue import make_recipe
from hmltc.models.costs import CorpusSize

HUGE_TABLE = {"linear_weights": 10**12}


@pytest.fixture(autouse=True)
def eight_gigabytes(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 8 * 10**9)


def test_the_size_of_a_corpus(flat_corpus):
    size = CorpusSize.of(flat_corpus(topics=10, labelled=9, used=4, unlabelled=3))
    assert (size.papers, size.labelled, size.topics, size.used_topics) == (12, 9, 10, 4)
    assert (size.words_per_paper, size.branches_per_paper) == (150, 4)
    assert size.topics_with(min_papers=3, max_level=1) == 1


def test_nothing_is_said_of_a_job_that_takes_minutes(flat_corpus, caplog):
    check_cost(make_recipe("fast", {}), flat_corpus(topics=100, labelled=5000))
    assert not caplog.records


def test_hours_are_a_warning_that_names_a_quicker_recipe(flat_corpus, caplog):
    check_cost(
        make_recipe("weak", {"student": {"epochs": 1000}}), flat_corpus(topics=20_000, labelled=10_000)
    )
    [warning] = caplog.messages
    assert "For 10,000 papers and 20,000 topics, weak with these settings needs about" in warning
    assert "hours of CPU time" in warning
    assert "--recipe wide needs about" in warning


def test_too_little_memory_is_an_error_that_can_be_overruled(flat_corpus, caplog):
    corpus = flat_corpus(topics=20_000, labelled=10_000)
    recipe = make_recipe("fast", HUGE_TABLE)
    with pytest.raises(ClusterError, match=r"this machine has 8\.0 GB.*--recipe wide.*--ignore-memory"):
        check_cost(recipe, corpus)
    check_cost(recipe, corpus, ignore_memory=True)
    assert "this machine has 8.0 GB" in caplog.text


def test_train_refuses_before_it_writes_anything(corpus, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(machine, "memory", lambda: 10**8)
    command = ("train", corpus, "--out", tmp_path / "model", "--recipe", "svm", "--local")
    refused = cli(*command)
    assert refused.code == 5
    assert "--ignore-memory" in refused.err
    assert not (tmp_path / "model").exists()
    assert cli(*command, "--ignore-memory").code == 0
