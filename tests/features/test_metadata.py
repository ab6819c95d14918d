"""The keys of a record's metadata."""

import numpy as np
import pytest

from hmltc.data.papers import Papers
from hmltc.features.metadata import KEYED_FIELDS, MOST_VALUES, field_keys, field_values

ORCID = "https://orcid.org/0000-0002-1825-0097"


def keys(field, *values):
    wrap = (lambda value: [value]) if field in ("authors", "classes") else (lambda value: value)
    return field_keys(Papers.from_dicts({field: wrap(value)} for value in values), field).keys


def agree(field, *values):
    """For each level, whether all the values have one key."""
    return [len(set(level)) == 1 for level in keys(field, *values).T.tolist()]


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "Palmer, R. B.",
            "R. B. Palmer",
            "Palmer RB",
            "R.B.Palmer",
            "Palmer R. B.",
            "PALMER, R. B.",
            "RB Palmer",
        ],
        ["Waals, J. D. van der", "J. D. van der Waals", "van der Waals, J.D., 1837-1923"],
        ["Müller, Jürgen", "Juergen Mueller", "Jurgen Muller", "MÜLLER, JÜRGEN", "Müller, Jürgen (Hrsg.)"],
        ["J.-P. Serre", "Serre, J. P.", "Serre JP"],
        ["O'Neil, Łucja", "Lucja O\u2019Neil", "Lucja ONeil"],
        ["King, Martin, Jr.", "Martin King Jr.", "Martin King, Jr."],
        ["Иванов, Д. Ж.", "Д. Ж. Иванов", "Иванов Д.Ж."],
        ["王小明", "王 小明", "王, 小明"],
    ],
)
def test_spellings_of_one_name_have_the_same_keys(spellings):
    assert agree("authors", *spellings) == [True, True, True]
    assert keys("authors", *spellings)[:, 1:].all()


def test_a_given_name_matches_its_initial_only_at_the_broadest_level():
    assert agree("authors", "Robert B. Palmer", "Palmer, R.", "Palmer RB")[1:] == [False, True]
    for other in ("S. Palmer", "R. Palme", "Palmer Roberts", "王小华"):
        assert agree("authors", "R. Palmer", other)[1:] == [False, False]


def test_an_identifier_has_a_key_of_its_own():
    named, renamed, bare, none = keys(
        "authors", f"R. Palmer <{ORCID}>", f"Ruth Lee <{ORCID}>", ORCID, "R. Palmer"
    )
    assert named[0] == renamed[0] == bare[0] != 0 == none[0]
    assert named[1:].tolist() == none[1:].tolist() and not bare[1:].any()
    assert not agree("authors", ORCID, ORCID.replace("97", "98"))[0]


def test_the_other_fields():
    assert agree("venue", "Phys. Rev. A", "PHYS REV A") == [True]
    assert agree("venue", "Phys. Rev. A", "Phys. Rev. B") == [False]
    assert agree("year", 2019, "2019-03") == [True] and agree("year", 2019, 2018) == [False]
    assert agree("classes", "ddc:658.406", "ddc:658.1") == [False, True, True]
    assert agree("classes", "ddc:658", "ddc:657") == [False, False, True]
    assert agree("classes", "ddc:658", "udc:658") == [False, False, False]


def test_each_paper_has_its_own_rows_and_no_more_than_a_dozen():
    crowd = [f"Author {letter}{other}" for letter in "BCDF" for other in "bcdfg"]
    papers = Papers.from_dicts([{"authors": crowd}, {"title": "None"}, {"authors": ["Ann Lee", "Bo Ek"]}])
    found = field_keys(papers, "authors")
    assert found.starts.tolist() == [0, MOST_VALUES, MOST_VALUES, MOST_VALUES + 2]
    assert field_values(papers, "authors") == [*crowd[:MOST_VALUES], "Ann Lee", "Bo Ek"]
    np.testing.assert_array_equal(found.keys[-2:], keys("authors", "Ann Lee", "Bo Ek"))


@pytest.mark.parametrize("field", KEYED_FIELDS)
def test_papers_without_a_field_have_no_keys(field):
    assert field_keys(Papers.from_dicts([{"title": "Tides"}]), field).starts.tolist() == [0, 0]
    assert len(field_keys(Papers.concat([]), field).keys) == 0
