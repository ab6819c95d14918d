"""A bare command gives yesterday's rules."""

import json
import os
import shutil

import pytest
from support.nights import directs, exported
from support.release import RELEASES

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.index.index_versions import Version


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("block", "physics"),
        ("threshold", 0.9),
        ("max_topics", 1),
        ("limit", 2),
        ("keep", "title"),
        ("explain", True),
    ],
)
def test_a_setting_holds_until_it_is_forgotten(library, name, value):
    before = exported(library.index)
    library.night(**{name: value})
    with_setting = exported(library.index)
    assert with_setting != before or name == "explain"

    report = library.night()
    assert (report["counts"]["changed"], list(report["settings"])) == (0, [name])
    assert exported(library.index) == with_setting

    report = library.night(forget=f"--{name.replace('_', '-')}")
    assert (report["settings"], list(report["settings_changed"])) == ({}, [name])
    assert sorted(exported(library.index), key=str) == sorted(before, key=str)


def test_the_summary_prints_the_settings_as_they_would_be_typed(library, cli):
    library.night(block=["physics", "cs"], keep=["title", "place=venue"], fields={"abstract": "abstract"})
    out = cli("classify", library.model, library.file, "--out", library.index, "--block", "cs").out
    assert "--block cs --field abstract=abstract --keep title --keep place=venue\n" in out
    assert "Settings until now: --block cs --block physics\n" in out


def test_only_a_setting_can_be_forgotten(library):
    with pytest.raises(UsageError, match="Did you mean 'block'"):
        library.night(forget="blocks")


def test_old_versions_stay_for_as_long_as_was_once_said(library):
    library.night([], delta=True, keep_versions=5)
    for _ in range(4):
        library.night([], delta=True)
    assert len(list(library.index.glob("versions/*/manifest.json"))) == 5


def test_a_flow_states_its_settings_in_full(library):
    library.night(block="physics", threshold=0.9)
    report = library.night(threshold=0.9, remember=False, reuse=True)
    assert report["settings"] == {"threshold": 0.9}
    assert library.night(threshold=0.9, remember=False, reuse=True)["up_to_date"]


def test_an_input_that_keeps_its_size_and_date_is_not_taken_for_the_same(library):
    assert library.night(reuse=True)["up_to_date"]
    before = library.file.stat()
    library.file.write_text(library.file.read_text().replace(" the ", " eht ", 1))
    os.utime(library.file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hmltc.classify(library.model, library.file, out=library.index, reuse=True)["counts"]["scored"] == 1


def test_remembered_fields_keep_suppressed_papers_out_and_suit_other_files(library, sample_rows, tmp_path):
    rows = [row | {"abstract": "", "inhalt": row["abstract"], "hidden": False} for row in sample_rows]
    rows[0]["hidden"] = True
    assert library.night(rows, fields={"abstract": "inhalt", "deleted": "hidden"})["papers"] == 199
    counts = library.night(rows)["counts"]
    assert (counts["scored"], counts["added"]) == (0, 0)

    def delta(text):
        (tmp_path / "changes.csv").write_text(text)
        return hmltc.classify(library.model, tmp_path / "changes.csv", out=library.index, delta=True)[
            "counts"
        ]

    assert delta("id,title,inhalt\nnew,Wolves,Wolves hunt elk\n")["added"] == 1
    assert delta("id,deleted\nnew,true\n")["removed"] == 1
    with pytest.raises(InputError, match="--forget field"):
        delta("id,title,abstract\nnew,Wolves,Wolves hunt elk\n")


def test_a_remembered_encoding_does_not_garble_unicode(library, tmp_path):
    def title(encoding, **options):
        (tmp_path / "changes.csv").write_text(f"id,title\n{encoding},Žalioji ąžuolų giria\n", encoding)
        hmltc.classify(library.model, tmp_path / "changes.csv", out=library.index, delta=True, **options)
        return next(row["title"] for row in exported(library.index) if row["id"] == encoding)

    library.night([], delta=True, keep="title", encoding="iso8859_4")
    assert title("iso8859_4") == title("utf-8") == "Žalioji ąžuolų giria"


def test_a_taxonomy_is_remembered_without_its_file_but_does_not_outlive_a_newer_model(
    library, sample, other_model, tmp_path
):
    def names():
        return {topic["name"] for row in exported(library.index) for topic in row["topics"]}

    text = (sample / "taxonomy.tsv").read_text()
    (tmp_path / "second.tsv").write_text(text.replace("\tEcology\t", "\tWildlife\t"))
    library.night(taxonomy=tmp_path / "second.tsv")
    (tmp_path / "second.tsv").unlink()
    library.night(model=other_model)
    assert "Wildlife" in names()

    (tmp_path / "third.tsv").write_text(text.replace("\tEcology\t", "\tEcosystems\t"))
    hmltc.prepare(sample / "papers.jsonl", taxonomy=tmp_path / "third.tsv", out=tmp_path / "corpus")
    hmltc.train(tmp_path / "corpus", out=tmp_path / "newer", recipe="fast", local=True)
    report = library.night(model=tmp_path / "newer")
    assert (names() & {"Wildlife", "Ecosystems"}, report["settings"]) == ({"Ecosystems"}, {})
    assert [note for note in report["notes"] if "second.tsv" in note]


def test_a_topics_new_uri_is_a_change(library, sample, tmp_path):
    heading, *lines = (sample / "taxonomy.tsv").read_text().splitlines()
    uris = [f"{line}\t{'http://example.org/ecology' * line.startswith('bio.ecology')}" for line in lines]
    (tmp_path / "uris.tsv").write_text("\n".join([f"{heading}\turi", *uris]))
    library.night([], delta=True, taxonomy=tmp_path / "uris.tsv")
    with_topic = {id_ for id_, topics in directs(library.index).items() if "bio.ecology" in topics}
    assert {row["id"] for row in exported(library.index, since=1)} == with_topic != set()


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_index_of_an_earlier_release_remembers_its_last_run_and_has_direct_scores(release, tmp_path):
    folder = shutil.copytree(RELEASES / release, tmp_path / release)
    before = {row["id"]: row["direct_scores"] for row in exported(folder / "index")}
    report = hmltc.classify(folder / "models/fast", folder / "collection.jsonl", out=folder / "index")
    assert report["settings"] == {"explain": True}
    assert [
        report["counts"][name] for name in ("scored", "changed", "headings_added", "headings_removed")
    ] == [0] * 4
    assert {row["id"]: row["direct_scores"] for row in exported(folder / "index")} == before

    rows = map(json.loads, (folder / "collection.jsonl").read_text().splitlines())
    (folder / "titles.jsonl").write_text("".join(json.dumps(row | {"abstract": ""}) + "\n" for row in rows))
    with pytest.raises(InputError, match="abstract is missing from 11"):
        hmltc.classify(folder / "models/fast", folder / "titles.jsonl", out=folder / "index")
    assert Version.current(folder / "index").number == 3


def test_classify_gives_no_advice_about_labels(library, tmp_path):
    (tmp_path / "new.csv").write_text(
        "id,title,abstract,subject_terms,mesh\nnew,Wolves,They hunt elk.,Ecology,Wolves\n"
    )
    assert [note for note in hmltc.inspect(tmp_path / "new.csv")["notes"] if "labels" in note]
    notes = hmltc.classify(library.model, tmp_path / "new.csv", out=library.index, delta=True)["notes"]
    assert not [note for note in notes if "labels" in note]


def test_a_remembered_format_gives_way_to_a_file_that_is_not_in_it(library, tmp_path):
    library.night(format="jsonl")
    (tmp_path / "new.csv").write_text("id,title\nnew,Wolves\n")
    assert hmltc.classify(library.model, tmp_path / "new.csv", out=library.index, delta=True)["papers"] == 201


def test_a_topic_is_blocked_by_its_name_too(library):
    assert library.night(block="graph theory")["settings"] == {"block": ["math.graphs"]}
    assert library.night(block="Graph theory")["settings_changed"] == {}
    with pytest.raises(UsageError, match="no topic 'Grafs'"):
        library.night(block="Grafs")
