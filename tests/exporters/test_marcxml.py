"""MARC records, as pymarc reads them back."""

import io
from datetime import datetime

import pymarc
import pytest
from support.exports import SECOND, text
from support.indexes import publish_night

import hmltc
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.index.index_versions import Version

pytestmark = pytest.mark.engine


def records(index, **options):
    """Each record by its control number, after a round trip through ISO 2709."""
    parsed = pymarc.parse_xml_to_array(io.StringIO(text(index, "marcxml", **options)), strict=True)
    return {record["001"].data: pymarc.Record(record.as_marc()) for record in parsed}


def data_fields(record):
    return [str(field) for field in record.get_fields() if not field.is_control_field()]


def test_each_direct_topic_is_a_650_linked_to_an_883(index):
    publish_night(index, {"p": {"cs/ai": 0.75, "logic": 0.9}})
    day = f"{datetime.fromisoformat(Version.current(index).manifest['created']):%Y%m%d}"
    record = records(index, scheme="acmccs", uri_prefix="https://example.org/t/", agency="DE-89")["p"]
    assert data_fields(record) == [
        r"=650  \7$81\p$aLogic$0https://example.org/t/logic$2acmccs",
        r'=650  \7$82\p$aAI, "so-called"$0https://example.org/t/cs/ai$2acmccs',
        rf"=883  0\$81\p$ahmltc m1$c0.9$d{day}$qDE-89",
        rf"=883  0\$82\p$ahmltc m1$c0.75$d{day}$qDE-89",
    ]
    assert (record.leader.record_status, record.leader.coding_scheme) == ("c", "a")


def test_a_correction_is_not_marked_as_machine_made(index):
    publish_night(index, SECOND, corrections={"b": ["logic"]})
    found = records(index)
    assert data_fields(found["b"]) == [r"=650  \7$aLogic$2local"]
    assert found["e"]["650"]["8"] == found["e"]["883"]["8"] == r"1\p"


def test_a_paper_that_left_loses_its_subjects_and_is_never_marked_deleted(index):
    assert list(records(index, changed=True)) == ["007", "b", "c", "d"]
    assert records(index, changed=True) == {}
    publish_night(index, SECOND)
    changes = records(index, changed=True)
    assert {id_: len(data_fields(record)) for id_, record in changes.items()} == {"b": 0, "e": 2, "c": 0}
    assert {record.leader.record_status for record in changes.values()} == {"c"}
    assert list(records(index, changed=True, scheme="gnd")) == ["007", "b", "d", "e", "c"]


@pytest.mark.parametrize(
    ("topic", "options", "expected"),
    [
        (Topic("http://www.yso.fi/onto/yso/p1", "N"), {}, "7$0http://www.yso.fi/onto/yso/p1$2yso"),
        (Topic("gnd:4047704-6", "N"), {}, "7$0https://d-nb.info/gnd/4047704-6$2gnd"),
        (Topic("gnd:4047704-6", "N"), {"uri_prefix": "(DE-588)"}, "7$0(DE-588)4047704-6$2local"),
        (Topic("1", "N", other_ids=("01", "http://d-nb.info/gnd/1")), {}, "7$0http://d-nb.info/gnd/1$2gnd"),
        (
            Topic("D1", "N"),
            {"uri_prefix": "http://id.nlm.nih.gov/mesh/"},
            "7$0http://id.nlm.nih.gov/mesh/D1$2mesh",
        ),
        (Topic("D1", "N"), {"uri_prefix": "(DNLM)", "scheme": "2"}, "2$0(DNLM)D1"),
        (
            Topic("a b#", "N"),
            {"uri_prefix": "http://example.org/?x&"},
            "7$0http://example.org/?x&a%20b%23$2local",
        ),
        (Topic("urn:x:1", "N"), {"scheme": "yso/fin"}, "7$0(uri)urn:x:1$2yso/fin"),
        (Topic("cs", "N"), {"scheme": "0"}, "0"),
    ],
)
def test_the_authority_and_the_scheme(topic, options, expected, tmp_path):
    publish_night(tmp_path / "index", {"p": {topic.id: 1}}, taxonomy=Taxonomy([topic]))
    field = records(tmp_path / "index", **options)["p"]["650"]
    assert str(field).replace(r"$81\p$aN", "") == f"=650  \\{expected}"


def test_what_is_missing_is_said_once(index, caplog):
    records(index)
    assert [caplog.text.count(flag) for flag in ("--uri-prefix", "--scheme")] == [1, 1]


def test_text_that_xml_cannot_hold(tmp_path, out):
    taxonomy = Taxonomy([Topic("t", "</subfield>&amp;\x00\x1f\n𝔸]]>\uffff"), Topic("nameless", "\x0b")])
    papers = {'<&>"é': {"t": 1, "nameless": 0.5}, "a\x1db": {"t": 1}, "a\rb": {}}
    publish_night(tmp_path / "index", papers, taxonomy=taxonomy)
    result = hmltc.export(tmp_path / "index", to="marcxml", out=out)
    assert (result["papers"], result["left_out"]) == (1, 2)
    (record,) = pymarc.parse_xml_to_array(str(out), strict=True)
    assert record["001"].data == '<&>"é'
    assert [field["a"] for field in record.get_fields("650")] == ["</subfield>&amp; 𝔸]]>", "nameless"]


@pytest.mark.parametrize(
    ("to", "option", "value", "message"),
    [
        ("marcxml", "--scheme", "7", "a source code such as gnd"),
        ("marcxml", "--scheme", "a<b", "a source code such as gnd"),
        ("marcxml", "--uri-prefix", "gnd", "the start of a URI"),
        ("marcxml", "--agency", "<x>", "a MARC organization code"),
        ("csv", "--scheme", "gnd", "no use for --scheme"),
    ],
)
def test_wrong_options_are_refused(to, option, value, message, cli, index, out):
    outcome = cli("export", index, "--to", to, "--out", out, option, value)
    assert (outcome.code, message in outcome.err, out.exists()) == (2, True, False)
