"""Partial records, and how a topic is coded in any record."""

import io
from datetime import datetime

import pytest
from support.exports import SECOND
from support.indexes import publish_night
from support.marc_records import as_lines, read_records

import hmltc
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.exporters.marc.merge import PaperSubjects, merged_record
from hmltc.exporters.marc.subjects import SubjectCoder
from hmltc.index.index_versions import Version

GND = "https://d-nb.info/gnd/"
LCSH = "http://id.loc.gov/authorities/subjects/"
MESH = "http://id.nlm.nih.gov/mesh/"


def records(index, to="marcxml", **options):
    hmltc.export(index, to=to, out=(sink := io.BytesIO()), partial=True, **options)
    return {record.get_fields("001", "999")[0].value(): record for record in read_records(sink.getvalue())}


@pytest.mark.engine
@pytest.mark.parametrize("to", ["marcxml", "marc"])
def test_each_direct_topic_is_a_subject_linked_to_an_883(to, index):
    publish_night(index, {"p": {"cs/ai": 0.75, "logic": 0.9}})
    record = records(index, to, scheme="acmccs", uri_prefix="https://example.org/t/", agency="DE-89")["p"]
    assert as_lines(record) == [
        "001 p",
        r"650  7 $8 1\p $a Logic $0 https://example.org/t/logic $2 acmccs",
        r'650  7 $8 2\p $a AI, "so-called" $0 https://example.org/t/cs/ai $2 acmccs',
        r"883 0  $8 1\p $a hmltc m1 $c 0.9 $q DE-89",
        r"883 0  $8 2\p $a hmltc m1 $c 0.75 $q DE-89",
    ]
    assert (
        record["883"]["d"] == f"{datetime.fromisoformat(Version.current(index).manifest['created']):%Y%m%d}"
    )
    assert (record.leader.record_status, record.leader.coding_scheme) == ("c", "a")


@pytest.mark.engine
def test_a_correction_is_marked_as_a_persons_and_the_id_goes_where_it_is_matched(index):
    publish_night(index, SECOND, corrections={"b": ["logic"]}, id_fields={"marc": "999$c"})
    assert as_lines(records(index)["b"]) == [
        r"650  7 $8 1\p $a Logic $2 local",
        r"883 2  $8 1\p $a hmltc correction",
        "999    $c b",
    ]


@pytest.mark.engine
def test_a_paper_that_left_loses_its_subjects_and_is_never_marked_deleted(index, caplog):
    assert list(records(index, changed=True)) == ["007", "b", "c", "d"]
    assert [caplog.text.count(flag) for flag in ("--uri-prefix", "--scheme")] == [1, 1]
    assert records(index, changed=True) == {}
    publish_night(index, SECOND)
    changes = records(index, changed=True)
    assert {id_: len(record.fields) for id_, record in changes.items()} == {"b": 1, "e": 3, "c": 1}
    assert {record.leader.record_status for record in changes.values()} == {"c"}
    assert list(records(index, changed=True, scheme="gnd")) == ["007", "b", "d", "e", "c"]


@pytest.mark.parametrize(
    ("topic", "options", "expected"),
    [
        (
            Topic("http://www.yso.fi/onto/yso/p1", "N"),
            {},
            "650  7 $a N $0 http://www.yso.fi/onto/yso/p1 $2 yso",
        ),
        (Topic("gnd:1-6", "Ruby (Sprache)"), {}, f"650  7 $a Ruby $g Sprache $0 {GND}1-6 $2 gnd"),
        (Topic("gnd:1-6", "N"), {"uri_prefix": "(DE-588)"}, "650  7 $a N $0 (DE-588)1-6 $2 gnd"),
        (Topic(f"{GND}1-6", "N"), {"uri_prefix": "(DE-588)"}, "650  7 $a N $0 (DE-588)1-6 $2 gnd"),
        (Topic("1", "N", other_ids=("01", f"{GND}1"), kind="place"), {}, f"651  7 $a N $0 {GND}1 $2 gnd"),
        (
            Topic(f"{GND}1", "Lessing", kind="person", heading="1$aLessing, G.$d1729-1781"),
            {},
            f"600 17 $a Lessing, G. $d 1729-1781 $0 {GND}1 $2 gnd",
        ),
        (
            Topic(f"{LCSH}sh1", "Tides", kind="topic", heading="$aTides$zMaine$xHistory"),
            {},
            f"650  0 $a Tides $z Maine $x History $0 {LCSH}sh1",
        ),
        (Topic("D001249", "Asthma"), {}, f"650  2 $a Asthma $0 {MESH}D001249"),
        (Topic("D005858", "Germany", ("Z",)), {}, f"651  2 $a Germany $0 {MESH}D005858"),
        (Topic("D001249", "N"), {"scheme": "ours"}, "650  7 $a N $2 ours"),
        (Topic("D1", "N"), {"uri_prefix": MESH}, f"650  2 $a N $0 {MESH}D1"),
        (Topic("D1", "N"), {"uri_prefix": "(DNLM)", "scheme": "2"}, "650  2 $a N $0 (DNLM)D1"),
        (
            Topic("a b#", "N"),
            {"uri_prefix": "http://x.org/?&"},
            "650  7 $a N $0 http://x.org/?&a%20b%23 $2 local",
        ),
        (Topic("urn:x:1", "N"), {"scheme": "yso/fin"}, "650  7 $a N $0 (uri)urn:x:1 $2 yso/fin"),
        (Topic("cs", "N"), {"scheme": "lcsh"}, "650  0 $a N"),
        (Topic("512.7", "Number theory"), {"scheme": "ddc/23", "agency": "X"}, "082 04 $a 512.7 $q X $2 23"),
        (Topic("05C15", "Colouring"), {"scheme": "msc"}, "084    $a 05C15 $2 msc"),
    ],
)
def test_a_topic_is_coded_as_cataloguers_code_it(topic, options, expected):
    coder = SubjectCoder(Taxonomy([topic, Topic("Z", "Geographicals")]), **options)
    subject, _ = as_lines(merged_record([PaperSubjects(coder, [topic.id])]))
    assert subject.replace(r" $8 1\p", "") == expected


@pytest.mark.engine
def test_text_that_xml_cannot_hold(tmp_path):
    taxonomy = Taxonomy([Topic("t", "</subfield>&amp;\x00\x1f\n𝔸]]>\uffff"), Topic("nameless", "\x0b")])
    papers = {'<&>"é': {"t": 1, "nameless": 0.5}, "a\x1db": {"t": 1}, "a\rb": {}}
    publish_night(tmp_path / "index", papers, taxonomy=taxonomy)
    (record,) = records(tmp_path / "index").values()
    assert record["001"].data == '<&>"é'
    assert [field["a"] for field in record.get_fields("650")] == ["</subfield>&amp; 𝔸]]>", "nameless"]


@pytest.mark.parametrize(
    ("options", "messages"),
    [
        ([], ["--into RECORDS", "--partial"]),
        (["--partial", "--into", "x.mrc"], ["needs one of these"]),
        (["--partial", "--skip-indexed"], ["--skip-indexed needs --into"]),
        (["--partial", "--scheme", "7"], ["a source code such as gnd"]),
        (["--partial", "--scheme", "gnd", "--scheme", "ddc"], ["once for each index"]),
        (["--partial", "--uri-prefix", "gnd"], ["the start of a URI"]),
        (["--partial", "--agency", "<x>"], ["a MARC organization code"]),
        (["--partial", "--match-on", "999"], ["in quotes"]),
    ],
)
def test_wrong_options_are_refused(options, messages, cli, index, out):
    outcome = cli("export", index, "--to", "marcxml", "--out", out, *options)
    assert (outcome.code, out.exists()) == (2, False)
    assert all(message in outcome.err for message in messages)
