"""What a merge does to one record."""

import unicodedata

import pymarc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pymarc import Field, Indicators, Subfield
from support.marc_records import as_lines, as_xml, record

from hmltc.data.files.marc import decode_iso2709, from_marcxml
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.exporters.marc.marc8 import decode_marc8, encode_marc8
from hmltc.exporters.marc.merge import PaperSubjects, merge, merged_record
from hmltc.exporters.marc.subjects import SubjectCoder
from hmltc.exporters.marc.writing import SourceRecord, as_iso2709, as_marcxml

GND = SubjectCoder(
    Taxonomy([Topic("gnd:1-1", "Küste"), Topic("gnd:2-2", "Ruby (Sprache)"), Topic("gnd:3-3", "C++ & <β>")]),
    uri_prefix="(DE-588)",
)
DDC = SubjectCoder(Taxonomy([Topic("551.46", "Oceans")]), "ddc")
COAST = PaperSubjects(GND, ["gnd:1-1"], [0.9], "m1")
COAST_LINES = [r"650  7 $8 1\p $a Küste $0 (DE-588)1-1 $2 gnd", r"883 0  $8 1\p $a hmltc m1 $c 0.9"]


def merged(lines, *papers, **options):
    return as_lines(pymarc.Record(fields=merge(record(*lines), papers, **options).fields))


def test_new_fields_follow_the_records_own_and_take_no_number_that_it_uses():
    own = [
        "001 1",
        "082 04 $a 500",
        "245 10 $a T",
        r"651  7 $8 1\p $a Ems",
        "700 1  $a A",
        r"883 0  $8 1\p $a dnb",
    ]
    items = [r"H59 00 $8 2.1\x $a 24", "999    $c 1"]
    assert merged([*own, *items], COAST, PaperSubjects(DDC, ["551.46"])) == [
        *own[:2],
        r"082 04 $8 4\p $a 551.46",
        *own[2:4],
        r"650  7 $8 3\p $a Küste $0 (DE-588)1-1 $2 gnd",
        *own[4:],
        r"883 0  $8 3\p $a hmltc m1 $c 0.9",
        r"883 2  $8 4\p $a hmltc correction",
        *items,
    ]


@pytest.mark.parametrize(
    ("line", "coder", "id_"),
    [
        ("650  7 $a Littoral $0 http://d-nb.info/gnd/1-1 $2 gnd", GND, "gnd:1-1"),
        ("650  7 $a Littoral $0 1-1 $2 gnd", GND, "gnd:1-1"),
        ("689 01 $a Strand $D s $0 (DE-588)1-1", GND, "gnd:1-1"),
        ("651  4 $a KU\u0308STE.", GND, "gnd:1-1"),
        ("650  7 $a Ruby <Sprache> $2 swd", GND, "gnd:2-2"),
        ("082 00 $a 551.4/6 $2 23", DDC, "551.46"),
        ("650 12 $a Asthma $x therapy", SubjectCoder(Taxonomy([Topic("D001249", "Asthma")])), "D001249"),
    ],
)
def test_a_heading_that_the_record_has_is_not_repeated(line, coder, id_):
    assert merged([line], PaperSubjects(coder, [id_])) == [line]


@pytest.mark.parametrize(
    "line", ["650  7 $a Küste $x Schutz $2 gnd", "653    $a Küste", "650  7 $a Ufer $0 1-1 $2 stw"]
)
def test_what_only_resembles_a_heading_does_not_keep_it_out(line):
    assert merged([line], COAST) == [line, *COAST_LINES]


def test_only_what_hmltc_wrote_for_this_vocabulary_is_removed():
    stay = [
        r"082 04 $8 4\p $a 551.46",  # from another index
        r"650  7 $8 5\p $a Ufer $2 gnd",  # from another program
        r"650  7 $8 6\p $a Watt $2 gnd",  # A cataloguer copied this field, and edited the copy.
        r"650  7 $8 6\p $a Priel $2 gnd",
        r"883 0  $8 4\p $a hmltc m7 $c 0.5",
        r"883 0  $8 5\p $a hmltcx",
        r"883 0  $8 6\p $a hmltc m0 $c 0.5",
        r"H52 81 $8 1 $h K 3902",
    ]
    go = [
        r"650  7 $8 1\p $a Deich $2 gnd",
        r"651  7 $8 2\p $a Küste $2 local",  # from before the vocabulary was named
        r"883 0  $8 1\p $a hmltc m0 $c 0.5",
        r"883 2  $8 2\p $a hmltc correction",
        r"883 0  $8 3\p $a hmltc m0 $c 0.5",  # A cataloguer deleted its subject.
    ]
    result = merge(record(*go, *stay), [PaperSubjects(GND, [], [], "m1")])
    assert (as_lines(pymarc.Record(fields=result.fields)), result.added, result.removed) == (stay, 0, 2)


def test_a_subject_that_a_cataloguer_has_subdivided_stays():
    edited = [COAST_LINES[0].replace("Küste", "Küste $x Geschichte"), COAST_LINES[1]]
    assert merged(edited, COAST) == merged(edited, PaperSubjects(GND, [], [], "m1")) == edited
    retired = [edited[0].replace("1-1", "9-9"), edited[1]]  # Its $0 shows that it was a topic of its own.
    assert merged(retired, COAST) == COAST_LINES


def test_what_a_library_system_does_to_a_loaded_subject_is_no_change():
    loaded = record(
        "650  7 $8 7\\p $a Ku\u0308ste. $0 (DE-588)1-1 $2 gnd $9 42", r"883 0  $8 7\p $a hmltc m1 $c 0.9"
    )
    assert not merge(loaded, [PaperSubjects(GND, ["gnd:1-1"], [0.9], "m1", "20300101")]).is_changed
    assert merge(loaded, [PaperSubjects(GND, ["gnd:1-1"], [0.8], "m1")]).is_changed


@pytest.mark.parametrize(
    ("lines", "is_skipped"),
    [
        (["650  7 $a Ufer $2 gnd"], True),
        (["689 00 $a Ufer"], True),
        (["650  0 $a Coasts"], False),
        (["655  7 $a Atlas $2 gnd"], False),
        ([r"650  7 $8 9\p $a Ufer $2 gnd", r"883 0  $8 9\p $a dnb"], False),
        ([r"650  7 $8 9\p $a Ufer $2 gnd", r"883 2  $8 9\p $a hmltc correction"], False),
    ],
)
def test_only_peoples_subjects_in_the_same_scheme_count_as_indexed(lines, is_skipped):
    result = merge(record(*lines), [COAST], skip_indexed=True)
    assert (result.is_skipped, result.is_changed) == (is_skipped, not is_skipped)


def test_an_indexed_record_gets_corrections_and_loses_withdrawn_subjects_but_no_new_suggestion():
    human = "650  7 $a Ufer $2 gnd"
    both = [human, *COAST_LINES]
    more = PaperSubjects(GND, ["gnd:2-2", "gnd:1-1"], [0.9, 0.6], "m2")
    assert merged(both, more, skip_indexed=True) == both
    assert merged(both, PaperSubjects(GND, ["gnd:2-2"], [0.9], "m2"), skip_indexed=True) == [human]
    assert merged(both, PaperSubjects(GND, ["gnd:2-2"]), skip_indexed=True) == [
        human,
        r"650  7 $8 1\p $a Ruby $g Sprache $0 (DE-588)2-2 $2 gnd",
        r"883 2  $8 1\p $a hmltc correction",
    ]


def test_a_vocabulary_with_no_code_is_known_by_its_headings():
    paper = PaperSubjects(SubjectCoder(Taxonomy([Topic("t", "Tides"), Topic("w", "Waves")])), ["w"], [0.9])
    for line, is_skipped in [("650  4 $a Tides.", True), ("650  0 $a Poetry.", False)]:
        assert merge(record(line), [paper], skip_indexed=True).is_skipped == is_skipped


def test_a_record_to_show_leaves_the_original_as_it_is():
    original = record("001 1")
    assert (as_lines(merged_record([COAST], original)), as_lines(original)) == (
        ["001 1", *COAST_LINES],
        ["001 1"],
    )


_TEXTS = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), max_size=12)
_SUBFIELDS = st.builds(Subfield, st.sampled_from("ax029"), _TEXTS | st.sampled_from(["Küste", "gnd"]))
_LINKS = st.builds(Subfield, st.just("8"), st.sampled_from(["1\\p", "2\\p", "3.1\\x", "1"]))
_FIELDS = st.builds(
    Field,
    st.sampled_from(["082", "245", "650", "651", "689", "700", "883", "999", "ITM"]),
    st.builds(Indicators, st.sampled_from(" 01"), st.sampled_from(" 07")),
    st.lists(_SUBFIELDS | _LINKS, min_size=1, max_size=4),
)
_PAPERS = st.builds(
    PaperSubjects,
    st.just(GND),
    st.sets(st.sampled_from(GND.taxonomy.ids)).map(sorted),
    st.sampled_from([None, [0.9, 0.8, 0.7]]),
    st.sampled_from(["m1", "m2"]),
)


def _read(data):
    if not data.startswith(b"<"):
        return SourceRecord(decode_iso2709(data, None), data)
    element = etree.fromstring(data.replace(b' xmlns="http://www.loc.gov/MARC21/slim"', b""))
    return SourceRecord(from_marcxml(element), element)


@given(
    st.lists(_FIELDS, max_size=8),
    _PAPERS,
    _PAPERS,
    st.lists(st.sampled_from([as_marcxml, as_iso2709]), min_size=3),
)
def test_any_record_comes_back_as_it_was_through_either_form(fields, monday, tuesday, writers):
    def night(data, paper, write):
        source = _read(data)
        return write(source, merge(source.record, [paper]).fields)

    original = record("001 1")
    original.fields += fields
    data = as_xml(original).encode() if writers[0] is as_marcxml else original.as_marc()
    first = night(data, monday, writers[1])
    second = night(first, tuesday, writers[2])
    assert night(second, tuesday, writers[2]) == second
    assert as_lines(_read(second).record) == as_lines(_read(night(data, tuesday, writers[2])).record)
    assert night(second, PaperSubjects(GND, []), as_iso2709) == original.as_marc()


def test_marc8_as_its_code_tables_have_it():
    assert encode_marc8("Küße") == b"K\xe8u\xc7e"
    assert encode_marc8("β ☃") == b"\x1b(Sb\x1b(B &#x2603;"
    assert decode_marc8(b"10\x1fa\x88Die \x89K\xe8uste") == "10\x1fa\x98Die \x9cKüste"
    for damaged in (b"a\xffb", b"a\x93b", b"a\xe2"):
        with pytest.raises(UnicodeError):
            decode_marc8(damaged)


@given(_TEXTS | st.text("aéőǘþŁЖйβάשعの中–’", max_size=8))
def test_any_text_survives_marc8(text):
    assert unicodedata.normalize("NFC", decode_marc8(encode_marc8(text))) == unicodedata.normalize(
        "NFC", text
    )
