"""Topics' kinds and MARC subfields, as a table gives them or as a name shows them."""

import pytest

from hmltc.core.errors import InputError
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.subject_headings import subject_heading


def field(topic, scheme=None):
    heading = subject_heading(topic, scheme)
    subfields = " ".join(f"${code} {text}" for code, text in heading.subfields)
    return f"{heading.tag} {heading.first_indicator.replace(' ', '#')} {subfields}"


@pytest.mark.parametrize(
    ("id_", "name", "expected"),
    [
        ("t1", "Tides -- Maine -- 19th century", "$a Tides $x Maine $y 19th century"),
        ("t1", "Client--server (Computing) / TCP", "$a Client--server (Computing) / TCP"),
        ("lcsh:sh1", "Locks (Canal)--History--To 1500", "$a Locks (Canal) $x History $y To 1500"),
        ("gnd:4000001-1", "Ruby (Programmiersprache)", "$a Ruby $g Programmiersprache"),
        ("https://d-nb.info/gnd/4000001-1", "Deich <Bau> / Sanierung", "$a Deich $g Bau $x Sanierung"),
    ],
)
def test_a_name_is_split_by_the_rules_of_its_vocabulary(id_, name, expected):
    assert field(Topic(id_, name)) == f"650 # {expected}"


@pytest.mark.parametrize(
    ("kind", "subfields", "name", "expected"),
    [
        (
            "",
            "$a Tides $z Maine $x History",
            "Tides -- Maine -- History",
            "650 # $a Tides $z Maine $x History",
        ),
        ("Geographic", "Maine ‡v Maps", "Maine -- Maps", "651 # $a Maine $v Maps"),
        ("", r"=610  10$aMaine.$bSenate$0n1", "Maine. Senate", "610 1 $a Maine. $b Senate"),
        ("person", "Lessing, Doris", "Lessing, Doris", "600 1 $a Lessing, Doris"),
        ("655", "$aUS{dollar} bills", "US$ bills", "655 # $a US$ bills"),
    ],
)
def test_a_table_gives_kinds_and_subfields(load, kind, subfields, name, expected):
    taxonomy = load(f"id\tkind\tsubfields\nt1\t{kind}\t{subfields}\n")
    assert (taxonomy["t1"].name, field(taxonomy["t1"]), taxonomy.problems) == (name, expected, ())


def test_a_kind_that_is_mistyped_is_named(load):
    taxonomy = load("id,name,type\na,Maine,place\nb,Ohio,plaec\n")
    assert [topic.kind for topic in taxonomy] == ["place", ""]
    assert taxonomy.problems[0].startswith("Line 3 has 'plaec' under 'type'")


def test_a_column_of_other_types_changes_nothing(load):
    typed = load("id,parent,name,type,subfields\na,,Birds,class,Owls\nb,a,Owls,subclass,\n")
    assert (typed.fingerprint, typed.problems) == (
        load("id,parent,name\na,,Birds\nb,a,Owls\n").fingerprint,
        (),
    )


def test_subfields_that_are_none_are_refused(load):
    with pytest.raises(InputError, match=r"line 2: '\$x History' is not a heading"):
        load("id,name,subfields\na,History,$x History\n")
    with pytest.raises(InputError, match="the kind 'town'"):
        Taxonomy([Topic("a", "Bath", kind="town")])


def test_the_vocabulary_may_be_known_where_the_ids_do_not_show_it():
    assert field(Topic("sh1", "Tides--History"), "lcsh") == "650 # $a Tides $x History"
    assert field(Topic("D1", "Maine", other_ids=("Z01.107",)), "mesh") == "651 # $a Maine"
    assert subject_heading(Topic("D2", "Review"), "mesh", tops=["V"]).tag == "655"
    assert subject_heading(Topic("D3", "Cities"), "mesh", tops=["G", "Z"]).tag == "650"
    assert field(Topic("http://dewey.info/class/512.7/e23/", "Numbers")) == "082 0 $a 512.7"


def test_class_numbers(load):
    assert field(load("DDC,name\n0,General\n4.6,Networks\n")["4.6"]) == "082 0 $a 004.6"
    assert field(load("code,name\n03-XX,Logic\n03Exx,Sets\n")["03Exx"]) == "084 # $a 03Exx $2 msc"
    algebra = load("code,name\n510,Mathematics\n512.7,Numbers\n")["512.7"]
    assert (field(algebra), field(algebra, "ddc")) == ("650 # $a Numbers", "082 0 $a 512.7")
    assert (
        field(Topic("http://example.org/1", "Optics", other_ids=("UH 5000",)), "rvk")
        == "084 # $a UH 5000 $2 rvk"
    )
