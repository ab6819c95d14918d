"""Tables and JSON of no known system, which are easy to read by halves."""

import json

import pytest

import hmltc
from hmltc.core.errors import InputError

TIDES = "We study how the moon pulls on the oceans, and show that the tides follow it closely in most places."
WARMTH = (
    "The friction of this movement warms the water, and slows the turning of the planet a little each year."
)
MAREES = (
    "Nous étudions comment la lune attire les océans, et montrons que les marées la suivent de très près."
)
PAPER = {"title": "Tides", "abstract": TIDES}


def papers_in(path, **options):
    return list(hmltc.read(path, **options))


@pytest.mark.parametrize(
    ("parts", "abstract"),
    [
        ([TIDES, WARMTH], f"{TIDES} {WARMTH}"),
        (["Moons flex.", TIDES], f"Moons flex. {TIDES}"),
        (["One.", "Two.", None, "Three.", "Four."], "One. Two. Three. Four."),
        ([TIDES, MAREES], TIDES),
        ([TIDES, TIDES], TIDES),
        ([], ""),
    ],
    ids=["paragraphs", "short start", "sentences", "translation", "repeat", "empty"],
)
def test_an_abstract_in_parts_is_read_whole_but_without_translations(write, parts, abstract):
    (paper,) = papers_in(write(json.dumps({"id": "1", "title": "Tides", "abstract": parts})))
    assert paper["abstract"] == abstract


@pytest.mark.parametrize(
    "id_", [{"_id": {"$oid": "a1"}}, {"identifier": {"identifier": "a1", "identifierType": "DOI"}}]
)
def test_an_id_may_be_in_an_object(write, id_):
    assert papers_in(write(json.dumps(id_ | PAPER)))[0]["id"] == "a1"


def test_a_suggested_key_that_holds_dots_can_be_taken(write):
    name = "metadata.dc.description.abstract.value"
    path = write(
        json.dumps({"id": "1", "title": "T", "metadata": {"dc.description.abstract": [{"value": TIDES}]}})
    )
    assert any(f"--field abstract={name}" in note for note in hmltc.inspect(path)["notes"])
    assert papers_in(path, fields={"abstract": name})[0]["abstract"] == TIDES


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"id": ["a", "b"], "title": ["A", "B"]}, "keeps its columns apart"),
        ({"title": list("ABCD"), "abstract": list("abcd")}, "keeps its columns apart"),
        ({"id": {"0": "a", "1": "b"}, "title": {"0": "A", "1": "B"}}, "keeps its columns apart"),
        ({"p1": PAPER, "p2": PAPER}, "a paper under each key"),
        ({"train": [PAPER], "test": [PAPER]}, "several lists of papers"),
    ],
)
def test_many_papers_in_one_object_are_not_taken_for_one(write, document, message):
    with pytest.raises(InputError, match=message):
        hmltc.inspect(write(json.dumps(document)))


def test_a_paper_with_translations_is_no_table(write):
    document = {"id": ["a"], "title": ["Tides", "Marées"], "abstract": [TIDES, MAREES]}
    assert [paper["title"] for paper in papers_in(write(json.dumps(document)))] == ["Tides"]


def test_a_list_of_titles_is_not_suspected_of_being_the_papers(write):
    document = {"doi": "10.5555/a", "titles": [{"title": "Tides"}], "descriptions": [{"description": TIDES}]}
    assert hmltc.inspect(write(json.dumps(document)))["notes"] == []


def test_a_row_of_totals_is_no_paper(write):
    path = write("Lens ID,Title,Citing Works Count\n1-1,Tides,2\nsum,Sums of squares,1\nTotal,,3\n")
    assert [paper["id"] for paper in papers_in(path)] == ["1-1", "sum"]


@pytest.mark.parametrize(
    ("ids", "shared"), [("NULL NULL a b c", "NULL"), ("j1 j1 j1 j1 j2", "j1"), ("a a b c d", None)]
)
def test_a_column_that_does_not_tell_papers_apart_gets_a_note(write, ids, shared):
    rows = [f"{id_},Tides {number},Moons flex.\n" for number, id_ in enumerate(ids.split())]
    notes = hmltc.inspect(write("id,title,abstract\n" + "".join(rows)))["notes"]
    assert len(notes) == bool(shared)
    assert all(f"the same id, such as {shared!r}" in note for note in notes)


@pytest.mark.parametrize("first", ["label", "label_1"])
def test_numbered_columns_of_labels_are_suggested_together(write, first):
    path = write(f"id,title,abstract,{first},label_2\n1,Tides,Moons flex.,Geology,Moons\n")
    (note,) = hmltc.inspect(path)["notes"]
    assert note.endswith(f"--field labels={first}+label_2")
    assert papers_in(path, fields={"labels": f"{first}+label_2"})[0]["labels"] == ["Geology", "Moons"]


def test_the_parts_of_a_compound_keyword_in_jats_are_keywords(write):
    parts = "<compound-kwd-part>05C15</compound-kwd-part><compound-kwd-part>Colouring</compound-kwd-part>"
    path = write(
        "<article><front><article-meta><title-group><article-title>Graphs</article-title></title-group>"
        f"<kwd-group><compound-kwd>{parts}</compound-kwd></kwd-group></article-meta></front></article>"
    )
    assert papers_in(path)[0]["keywords"] == ["05C15", "Colouring"]
