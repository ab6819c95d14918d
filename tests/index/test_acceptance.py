"""`classify --precision`, and the fields that a model reads."""

import shutil

import pytest
from support.nights import directs, exported

import hmltc
from hmltc.core.errors import InputError
from hmltc.core.folders import open_folder, write_manifest
from hmltc.core.storage import Location
from hmltc.index.index_versions import Version
from hmltc.scoring.decisions import policy
from hmltc.scoring.decisions.promise import find_promise
from hmltc.web.reviews.journal import Journal, ReviewDecision
from hmltc.web.reviews.precision import policy_fingerprint

ESTIMATES = ("direct", "direct_scores", "expected_precision", "expected_recall", "accepted")
RECIPE = "Zwiebeln würfeln, mit Butter anbraten, Brühe zugießen und köcheln lassen."


def estimates(rows):
    return {row["id"]: [row[name] for name in ESTIMATES] for row in rows}


def test_a_precision_is_applied_without_rescoring_and_remembered(library, model, sample_rows, tmp_path):
    rows = [*sample_rows, {"id": "odd", "abstract": RECIPE}, {"id": "corrected", "abstract": RECIPE}]
    library.night(rows, model=model)
    assert {row["accepted"] for row in exported(library.index)} == {None}

    report = library.night([], model=model, delta=True, precision=0.5, recall=0.3)
    assert (report["counts"]["scored"], report["counts"]["changed"]) == (0, 202)
    expected = hmltc.load(model).predict(rows, precision=0.5, recall=0.3).to_pylist()
    assert estimates(exported(library.index)) == estimates(expected)
    assert report["index_totals"]["accepted"] == sum(row["accepted"] for row in expected) > 100

    (tmp_path / "fixes.csv").write_text("id,topics\ncorrected,bio\n")
    report = library.night(rows, model=model, corrections=tmp_path / "fixes.csv")
    accepted = {row["id"]: row["accepted"] for row in exported(library.index)}
    assert (accepted["odd"], accepted["corrected"], report["counts"]["changed"]) == (False, True, 1)
    assert library.night(rows, model=model, forget="precision")["settings"] == {}


@pytest.mark.parametrize("explain", [False, True])
def test_a_title_alone_is_held_to_its_own_threshold_as_in_predict(
    library, model, sample_rows, explain, monkeypatch
):
    def promising_nothing_for_titles(*arguments):
        return find_promise(*arguments) | {"title_threshold": None}

    # The sample's titles are so easy that their threshold would be the usual one.
    monkeypatch.setattr(policy, "find_promise", promising_nothing_for_titles)
    titles = [{"id": f"title-{row['id']}", "title": row["title"]} for row in sample_rows[:60]]
    for precision, rows in ((0.5, sample_rows + titles), (0.7, [])):
        report = library.night(rows, model=model, delta=not rows, precision=precision, explain=explain)
        found = estimates(exported(library.index))
        assert found == estimates(
            hmltc.load(model).predict(sample_rows + titles, precision=precision).to_pylist()
        )
        assert report["index_totals"]["accepted"] and not any(found[row["id"]][-1] for row in titles)


def test_a_model_that_cannot_keep_the_promise_does_not_empty_the_catalogue_unasked(library, model):
    library.night(model=model, precision=0.5)
    with pytest.raises(InputError, match=r"accepted would fall from \d+ to 0"):
        library.night()


@pytest.mark.parametrize("holds", [True, False])
def test_the_report_says_when_reviewers_find_a_lower_precision(library, model, cli, holds):
    library.night(model=model, precision=0.5)
    version = Version.current(library.index)
    seen = {
        "queue": "random",
        "accepted": True,
        "model": version.manifest["model"],
        "policy": policy_fingerprint(version),
    }
    journal = Journal(version.index)
    with_topics = [(id_, topics) for id_, topics in directs(library.index).items() if topics]
    for id_, topics in with_topics[:20]:
        journal.decide(ReviewDecision(paper=id_, assigned=topics, topics=topics if holds else (), **seen))
    out = cli("classify", model, library.file, "--out", library.index).out
    assert f"Reviewers kept {100 * holds}% of the headings of 20 accepted papers" in out
    assert ("no longer holds" in out) == (not holds)


def test_a_paper_is_rescored_when_a_field_that_its_model_reads_has_changed(library, sample_rows, tmp_path):
    rows = [row | {"authors": ["Doe, J."], "venue": "Icarus"} for row in sample_rows]
    assert library.night(rows, keep="authors")["counts"]["scored"] == 0
    assert exported(library.index)[0]["authors"] == "Doe, J."

    model = Location.of(shutil.copytree(library.model, tmp_path / "model"))
    manifest = open_folder(model, "model")
    write_manifest(model, manifest | {"format_version": 3, "fields": [*manifest["fields"], "authors"]})
    library.night(rows, model=model)
    changes = [rows[0] | {"authors": ["Roe, R."]}, rows[1] | {"venue": "Nature"}]
    assert library.night(changes, model=model, delta=True)["counts"]["scored"] == 1
    book = {"id": "book", "title": "Essays"}
    library.night([book], model=model, delta=True)
    with_bodies = [row | {"body": "Wolves hunt elk."} for row in (book, rows[2])]
    assert library.night(with_bodies, model=model, delta=True)["counts"]["scored"] == 1
    with pytest.raises(InputError, match="authors is missing from 200"):
        library.night(sample_rows, model=model)
