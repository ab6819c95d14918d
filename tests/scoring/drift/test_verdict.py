import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse, stats
from support.scorers import MEDICINE

from hmltc.scoring.decisions import Scores
from hmltc.scoring.drift import DriftSums, Profile, Signals, drift_metrics, drift_report
from hmltc.scoring.drift.lexicon import WordFigures

TOPICS = [MEDICINE.column["aged"], MEDICINE.column["lung"]]


def signals(count, seed=0, *, words=80, unknown=0.01, unfamiliar=0.01, confidence=0.7, aged=0.5):
    rng = np.random.default_rng(seed)
    values = rng.beta(5 * confidence, 5 * (1 - confidence), count).astype(np.float32)
    columns = rng.choice(TOPICS, count, p=[aged, 1 - aged]).astype(np.int32)
    matrix = sparse.csr_array((values, columns, np.arange(count + 1, dtype=np.int32)), (count, len(MEDICINE)))
    figures = WordFigures(np.full(count, words), rng.binomial(words, unknown, count), np.zeros(count))
    scores = Scores.of_own_labels(matrix, np.ones(count, bool))
    return Signals.of(scores, figures, rng.random(count) >= unfamiliar)


def night(*args, **kwargs):
    return DriftSums.of(signals(*args, **kwargs))


TITLES = {"words": 6, "confidence": 0.5, "unknown": 0.03}
PROFILE = Profile(None, None, night(5000, 1) + night(2000, 2, **TITLES))


def report(sums, previous=None):
    return json.loads(json.dumps(drift_report(PROFILE, sums, MEDICINE, previous), allow_nan=False))


def test_sums_do_not_depend_on_how_papers_are_split_or_carried():
    whole = signals(100)
    packed = whole.pack()
    parts = [DriftSums.of(Signals.unpack(part)) for part in (packed[:30], packed[30:], packed[:0])]
    total = pickle.loads(pickle.dumps(parts[0])) + DriftSums.from_json(parts[1].to_json()) + parts[2]
    assert total.moments == pytest.approx(DriftSums.of(whole).moments, abs=1e-5)
    assert total.topics == DriftSums.of(whole).topics
    assert total.papers == 100
    assert Signals.unpack(packed.take(pa.array([7, 3]))).records.tolist() == whole.records[[7, 3]].tolist()


@pytest.mark.parametrize(
    ("change", "measure", "words"),
    [
        ({"unknown": 0.02}, "unknown_words", "of the words are unknown (1.0% expected)"),
        ({"confidence": 0.6}, "confidence", "(0.70 expected)"),
    ],
)
def test_each_measure_alone_calls_for_retraining(change, measure, words):
    found = report(night(500, **change))
    assert found["verdict"] == "retrain"
    assert [name for name, figures in found["measures"].items() if figures["is_worse"]] == [measure]
    assert found["summary"].startswith("Retraining is due: among the 500 new papers")
    assert words in found["summary"]
    assert drift_metrics(found)["drift.retrain"] == 1


STRANGERS = {"unfamiliar": 0.9, "unknown": 0.4, "confidence": 0.3}


@pytest.mark.parametrize("usual_papers", [0, 900])
def test_papers_of_another_field_or_language_are_no_reason_to_retrain(usual_papers):
    strangers = STRANGERS | {"unfamiliar": 1} if usual_papers else STRANGERS
    found = report(night(usual_papers) + night(300, 1, **strangers))
    assert found["verdict"] == "foreign"
    assert "another field or language" in found["summary"] and "etrain" not in found["summary"]
    assert (drift_metrics(found)["drift.retrain"], drift_metrics(found)["drift.foreign"]) == (0, 1)


def test_some_papers_of_another_field_do_not_hide_that_retraining_is_due():
    found = report(night(900, confidence=0.6) + night(100, 1, **STRANGERS))
    assert found["verdict"] == "retrain"
    assert "% are of another field or language" in found["summary"]


def test_the_p_value_is_that_of_a_t_test():
    new = signals(400, 3, confidence=0.68)
    old = signals(3000, 4, confidence=0.7)
    found = drift_report(Profile(None, None, DriftSums.of(old)), DriftSums.of(new), MEDICINE)
    samples = [side.records["confidence"][side.records["is_familiar"]] for side in (new, old)]
    expected = stats.ttest_ind(*samples, equal_var=False, alternative="less").pvalue
    assert found["measures"]["confidence"]["p_value"] == pytest.approx(expected, rel=0.1)


def test_noise_does_not_warn():
    verdicts = {report(night(size, seed))["verdict"] for size in (20, 50, 300) for seed in range(10, 50)}
    assert verdicts == {"steady"}


def test_a_change_that_is_certain_but_slight_does_not_warn():
    found = report(night(100_000, confidence=0.687))
    assert found["measures"]["confidence"]["p_value"] < 1e-4
    assert found["verdict"] == "steady"


def test_a_change_for_the_better_does_not_warn():
    assert report(night(1000, confidence=0.9, unknown=0, unfamiliar=0))["verdict"] == "steady"


def test_titles_are_compared_with_titles():
    found = report(night(1000, **TITLES) + night(1000, 5))
    assert found["verdict"] == "steady"
    assert found["measures"]["confidence"]["expected"] == pytest.approx(0.6, abs=0.01)


def test_another_mix_of_topics_is_named_but_calls_for_no_retraining():
    found = report(night(500, aged=0.8))
    assert found["verdict"] == "shifted"
    shares = {topic["id"]: topic["share"] for topic in found["topics"]}
    assert shares.keys() == {"persons", "adult", "aged", "diseases", "lung"}
    assert shares["persons"] == pytest.approx(0.8, abs=0.05)


def test_small_runs_are_judged_together_until_they_are_old():
    found = report(night(8, confidence=0.4))
    assert found["verdict"] == "unknown"
    assert "have brought 8 so far" in found["summary"]
    assert "drift.retrain" not in drift_metrics(found)
    for seed in (1, 2, 3):
        found = report(night(8, seed, confidence=0.4), found)
    assert (found["verdict"], found["papers"], found["compared_papers"]) == ("retrain", 8, 32)
    assert "of the last 4 runs" in found["summary"]
    for seed in (4, 5):
        found = report(night(160, seed), found)
    assert (found["verdict"], found["compared_papers"]) == ("steady", 320)


def test_a_large_run_neither_joins_small_ones_nor_drowns_them():
    large = report(night(5000), report(night(30)))
    assert large["compared_papers"] == 5000
    assert report(night(30, unfamiliar=1), large)["verdict"] == "foreign"


def test_a_run_with_no_papers_keeps_the_warning():
    found = report(DriftSums(), report(night(500, unfamiliar=0.5)))
    assert (found["verdict"], found["papers"], found["unfamiliar"]) == ("foreign", 0, 0)


def test_without_a_profile_or_papers_nothing_is_claimed():
    unjudged = Signals.unjudged(np.array([True, True, False]))
    found = drift_report(None, DriftSums.of(unjudged), MEDICINE)
    assert unjudged.familiar.null_count == 3
    assert (found["verdict"], found["papers"], found["unfamiliar"]) == ("unknown", 2, 0)
    assert "no profile" in found["summary"]
    assert "no new papers" in report(DriftSums())["summary"]
