"""Papers that share a citation key or a record number."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.nights import predicted, ris, rows_of

import hmltc
from hmltc.core.folders import write_manifest
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.index.index_versions import Version
from hmltc.index.local_keys import Identity, are_alike, assign_ids

PULSES = Identity.of("10.1/a", "Bright pulses in fibre lasers")
GRAPHS = Identity.of("10.1/b", "Colouring sparse graphs")
TIDES = Identity.of(None, "Tides of small moons")
RECIPES = Identity.of(None, "A parser for old recipes")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Schrödinger's X-ray", "SCHRODINGER’S XRAY.", True),
        ("Colouring sparse graphs", "Coloring sparse graphs", True),
        ("Tides of small moons", "Tides of small moons: a review", True),
        ("Tides of small moons", "", True),
        ("Tides of small moons", "Tides of small moons II", False),
        ("Tides, part II", "Tides, part III", False),
        ("Census of 20191", "Census of 20192", False),
        ("Bright pulses in fibre lasers", "Dark pulses in fibre lasers", False),
        ("Organic solar cells", "Inorganic solar cells", False),
        ("Editorial", "Editorial board and referees", False),
        ("图的着色", "光纤激光器", False),
    ],
)
def test_plainly_different_titles(first, second, expected):
    assert are_alike(Identity.of(None, first).title, Identity.of(None, second).title) == expected


@given(st.lists(st.tuples(st.permutations([PULSES, GRAPHS]), st.integers(0, 2), st.booleans()), max_size=6))
def test_an_id_never_changes_or_passes_to_another_paper(nights):
    known = {}
    given_ids = {}
    for papers, count, is_complete in nights:
        assignment = assign_ids("k", papers[:count], known, is_complete=is_complete)
        known = assignment.known
        for paper, id_ in assignment.ids.items():
            assert given_ids.setdefault(paper, id_) == id_
    assert len(set(given_ids.values())) == len(given_ids)


@given(st.permutations([PULSES, GRAPHS, TIDES, RECIPES, Identity.of(None, "Bright Pulses in Fibre Lasers.")]))
def test_the_order_of_records_changes_no_id(records):
    ids = assign_ids("k", records, {}, is_complete=True).ids
    assert len(set(ids.values())) == 4
    assert ids[PULSES] == ids[Identity("", PULSES.title)]
    assert ids == assign_ids("k", sorted(records, key=repr), {}, is_complete=True).ids


def test_a_paper_keeps_its_id_when_it_gains_a_doi_or_loses_a_typo():
    first = assign_ids("k", [TIDES, RECIPES], {}, is_complete=True)
    mended = [Identity("10.1/c", TIDES.title), Identity.of(None, "A parser for old recipies")]
    second = assign_ids("k", mended, first.known, is_complete=True)
    assert [second.ids[paper] for paper in mended] == [first.ids[TIDES], first.ids[RECIPES]]


def test_a_new_title_under_an_unshared_key_is_an_edit_only_in_a_whole_snapshot():
    assert assign_ids("k", [RECIPES], {"k": TIDES}, is_complete=True).ids == {RECIPES: "k"}
    assert assign_ids("k", [RECIPES], {"k": TIDES}, is_complete=False).ids[RECIPES].startswith("k~")


def test_a_newcomer_leaves_a_paper_of_release_0_1_0_its_id(model, tmp_path):
    old = ris("1", "Tides of small moons")
    (tmp_path / "library.ris").write_text(old)
    hmltc.classify(model, tmp_path / "library.ris", out=tmp_path / "index")
    version = Version.current(tmp_path / "index")
    without_keys = version.manifest["tables"] | {"keys": []}
    write_manifest(version.folder, {**version.manifest, "tables": without_keys})
    (tmp_path / "library.ris").write_text(old + ris("1", "Colouring sparse graphs"))
    report = hmltc.classify(model, tmp_path / "library.ris", out=tmp_path / "index")
    (newcomer,) = report["id_conflicts"]["shared_key_ids"]
    papers = [
        {"id": "1", "title": "Tides of small moons"},
        {"id": newcomer, "title": "Colouring sparse graphs"},
    ]
    assert rows_of(tmp_path / "index") == predicted(model, papers)
    assert report["counts"]["unchanged"] == 1


def test_prepare_keeps_both_papers_and_counts_differing_duplicates(cli, spark, sample, tmp_path, write_jsonl):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.ris").write_text(ris("1", "Pulses", "10.1/a") + ris("2", "Tides"))
    (tmp_path / "in/b.ris").write_text(ris("1", "Graphs", "10.1/b") + ris("2", "Tides"))
    write_jsonl(tmp_path / "in/c.jsonl", [{"id": "x", "title": "First"}, {"id": "x", "title": "Second"}])
    outcome = cli("prepare", tmp_path / "in", "--taxonomy", sample / "taxonomy.tsv", "--out", tmp_path / "c")
    ids = {paper["title"]: paper["id"] for paper in Corpus.open(tmp_path / "c").papers(*SPLITS).head(10)}
    assert (ids.keys(), ids["Tides"]) == ({"Pulses", "Graphs", "Tides", "Second"}, "2")
    assert ids["Pulses"] in outcome.out and ids["Graphs"] in outcome.out
    assert "1 record gave way to a later one with the same id and a different text, such as x." in outcome.out
