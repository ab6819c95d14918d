"""Any night can be undone, and an export of changes then repairs the catalogue."""

import shutil

import pytest
from support.nights import directs, exported
from support.release import RELEASES

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders import open_folder
from hmltc.core.storage import Location
from hmltc.tracking.registry import Registry
from hmltc.web.reviews.journal import Journal, ReviewDecision

OTHER_MODEL = RELEASES / "0.2.0/models/wide"


def by_id(rows):
    return {row["id"]: row for row in rows}


def test_only_what_the_night_changed_is_exported_again(library, sample_rows, cli):
    before = by_id(exported(library.index))
    changes = [
        {"id": "new", "title": "Wolves"},
        {"id": "sample-001", "deleted": True},
        sample_rows[5] | {"id": "sample-002"},
    ]
    night = library.night(changes, delta=True)["counts"]

    result = cli("rollback", library.index, "--json").json
    assert (result["version"], result["restored"], result["withdrawn"]) == (3, 1, 2)
    assert by_id(exported(library.index)) == before
    assert by_id(exported(library.index, since=2)) == {
        "sample-001": before["sample-001"],
        "sample-002": before["sample-002"],
        "new": {"id": "new", "deleted": True},
    }
    counts = result["report"]["counts"]
    assert (counts["headings_added"], counts["headings_removed"]) == (
        night["headings_removed"],
        night["headings_added"],
    )
    counts = library.night()["counts"]
    assert (counts["scored"], counts["changed"]) == (0, 0)


def test_the_model_and_the_settings_come_back_and_decisions_stay(library, tmp_path, cli):
    model = shutil.copytree(library.model, tmp_path / "model")
    library.night(model=model, block="physics", precision=0.5, keep_versions=4)
    before = by_id(exported(library.index))
    (tmp_path / "fixes.csv").write_text("id,topics\nsample-002,math\n")
    library.night(model=OTHER_MODEL, forget=["block", "precision"], corrections=tmp_path / "fixes.csv")
    Journal(Location.of(library.index)).decide(ReviewDecision(paper="sample-001", topics=("bio.ecology",)))
    library.night([], model=OTHER_MODEL, delta=True)
    model.rename(tmp_path / "moved")

    assert "--undo-corrections" in cli("rollback", library.index, "--to", 2).out
    after = by_id(exported(library.index))
    assert {id_ for id_ in before if before[id_] != after[id_]} == {"sample-001", "sample-002"}
    assert (after["sample-001"]["direct"], after["sample-001"]["accepted"]) == (["bio.ecology"], True)
    report = library.night(compact=True)
    assert report["settings"] == {"precision": 0.5, "block": ["physics"], "keep_versions": 4}
    assert (report["counts"]["scored"], report["counts"]["changed"]) == (0, 0)


@pytest.mark.parametrize("brings_more", [False, True])
def test_a_bad_file_of_corrections_can_be_undone(library, tmp_path, brings_more):
    before = directs(library.index)
    (tmp_path / "fixes.csv").write_text("id,topics\nsample-001,\nsample-002,math\n")
    library.night(
        [{"id": "new", "title": "Wolves"}] * brings_more, delta=True, corrections=tmp_path / "fixes.csv"
    )
    hmltc.rollback(library.index, undo_corrections=brings_more)
    assert directs(library.index) == before
    assert library.night()["counts"]["corrected"] == 0


@pytest.mark.parametrize("has_model", [True, False])
def test_a_withdrawn_decision_does_not_come_back(library, tmp_path, has_model):
    before = directs(library.index)
    model = shutil.copytree(library.model, tmp_path / "model")
    journal = Journal(Location.of(library.index))
    decision = journal.decide(ReviewDecision(paper="sample-001", topics=("bio",)))
    library.night([], model=model, delta=True)
    journal.withdraw("sample-001", decision.id)
    library.night([{"id": "sample-002", "deleted": True}], delta=True)
    if not has_model:
        shutil.rmtree(model)
    report = hmltc.rollback(library.index)["report"]
    if not has_model:
        assert "until the next classify" in report["notes"][0]
        library.night([], delta=True)
    assert directs(library.index) == before


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_night_of_an_earlier_release_can_be_undone(release, tmp_path):
    folder = shutil.copytree(RELEASES / release, tmp_path / release)
    report = hmltc.rollback(folder / "index")["report"]
    assert (report["papers"], report["counts"]["added"], report["counts"]["corrected"]) == (12, 1, 1)
    assert len(exported(folder / "index", since=2)) == 2
    report = hmltc.classify(folder / "models/fast", folder / "collection.jsonl", out=folder / "index")
    assert [report["counts"][name] for name in ("scored", "changed", "removed")] == [1, 1, 1]


def test_what_cannot_be_rolled_back_is_refused(library, tmp_path):
    with pytest.raises(UsageError, match="keeps no version before"):
        hmltc.rollback(library.index)
    library.night([], delta=True)
    with pytest.raises(UsageError, match=r"cannot go back to 7. It keeps 1 \(20"):
        hmltc.rollback(library.index, to=7)
    with pytest.raises(InputError, match="does not exist"):
        hmltc.rollback(tmp_path / "typo")


def test_a_champion_is_rolled_back_by_its_name(library, cli, mlflow_client):
    registry = Registry.open("rolled-back")
    for folder in map(Location.of, (library.model, OTHER_MODEL)):
        version = registry.register(
            folder, open_folder(folder, "model"), {}, {"outcome": "better", "contest": None}
        )
        registry.crown(version, registry.champion())
    assert (
        "Version 1 is the champion of models:/rolled-back again" in cli("rollback", "models:/rolled-back").out
    )
    assert registry.champion() == 1


def test_a_bad_friday_can_be_undone_after_a_quiet_weekend(library, cli):
    before = directs(library.index)
    library.night([{"id": "sample-001", "deleted": True}], delta=True)
    for _ in range(5):
        library.night([], delta=True)
    assert sorted(int(file.parent.name) for file in library.index.glob("versions/*/manifest.json")) == [
        1,
        5,
        6,
        7,
    ]
    assert "roll back with --to 1." in cli("rollback", library.index).out
    hmltc.rollback(library.index, to=1)
    assert directs(library.index) == before
