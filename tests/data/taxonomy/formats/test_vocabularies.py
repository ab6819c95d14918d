"""MeSH, OBO, DSpace, EPrints and MARC authorities. The vocabularies are model-written."""

import io
from contextlib import suppress

import pymarc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.core.errors import InputError
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.subject_headings import subject_heading


def descriptor(id_, name, numbers, more=""):
    trees = "".join(f"<TreeNumber>{number}</TreeNumber>" for number in numbers.split())
    return (
        f"<DescriptorRecord>{more}<DescriptorUI>{id_}</DescriptorUI><DescriptorName><String>{name}</String>"
        f"</DescriptorName><TreeNumberList>{trees}</TreeNumberList></DescriptorRecord>\n"
    )


def mesh(*records):
    return (
        '<?xml version="1.0"?>\n<!DOCTYPE DescriptorRecordSet SYSTEM "descriptors.dtd">\n'
        f"<DescriptorRecordSet>\n{''.join(records)}</DescriptorRecordSet>"
    )


FEATHER = """<SeeRelatedList><DescriptorUI>D9</DescriptorUI></SeeRelatedList><ConceptList>
<Concept PreferredConceptYN="N"><ScopeNote>Soft.</ScopeNote><TermList><Term><String>Down</String></Term></TermList>
</Concept><Concept PreferredConceptYN="Y"><ScopeNote>Covers a
  bird. </ScopeNote><TermList><Term><String>Feathers</String></Term></TermList></Concept></ConceptList>"""
MESH = mesh(
    descriptor("D3", "Feathers", "X01.5 Y02.7", FEATHER),
    descriptor("D1", "Skin", "X01"),
    descriptor("D2", "Wings", "Y02"),
    descriptor("D4", "Adult", ""),
)
OBO = r"""format-version: 1.4
! A comment

[Term]
id: B:1
name: bird
[Term]
id: B:2
name: wing\, left

def: "A \"limb\" for flight." [ref:1]
synonym: "pinion" EXACT []
synonym: "limb" BROAD []
alt_id: B:20
relationship: part_of B:1 {note="x"} ! bird
relationship: moves B:4

[Term]
id: B:3
name: obsolete flapper
is_obsolete: true
replaced_by: B:2

[Term]
id: B:4
name: owl
is_a: B:1 ! bird

[Typedef]
id: part_of
"""
DSPACE = """<node id="v" label="Our subjects"><isComposedBy>
<node id="b" label="Birds"><hasNote>With feathers</hasNote><isComposedBy>
<node id="" label="Owls"/><node id="x" label="Gulls"/></isComposedBy></node>
<node id="x" label="Fish"/></isComposedBy></node>"""
EPRINTS = "# Our subjects\n\nall:Subjects:ROOT:0\nQL:QL Zoology:all:1\nowl:Owls: by night:QL,all:1\n"
EPRINTS_XML = """<?xml version="1.0"?>
<subjects>
<subject><subjectid>b</subjectid><parents><item>ROOT</item></parents>
<name><item><name>Vögel</name><lang>de</lang></item><item><name>Birds</name><lang>en</lang></item></name></subject>
<subject><subjectid>o</subjectid><name>Owls</name><parents><item>b</item></parents></subject>
</subjects>"""


def authority(number, *fields, status="n", kind="z"):
    """Fields are written as `150 $aName$xPart`."""
    record = pymarc.Record(leader=f"00000{status}{kind}  a2200000n  4500")
    record.add_field(pymarc.Field("001", data=number), pymarc.Field("003", data="XX-1"))
    for field in fields:
        subfields = [pymarc.Subfield(part[0], part[1:]) for part in field.split("$")[1:]]
        record.add_field(pymarc.Field(field[:3], pymarc.Indicators(" ", " "), subfields))
    return record


def binary(*records):
    return b"".join(record.as_marc() for record in records)


def marcxml(*records):
    written = io.BytesIO()
    writer = pymarc.XMLWriter(written)
    for record in records:
        writer.write(record)
    writer.close(close_fh=False)
    return written.getvalue()


AUTHORITIES = [
    authority(
        "1", "010 $ash 99000001", "150 $aBirds", "450 $aVögel", "550 $wh$aGulls", "680 $iAll that fly."
    ),
    authority("2", "150 $aOwls", "450 $aNight birds", "550 $wg$aBirds.", "550 $aGulls"),
    authority("3", "150 $aGulls"),
    authority("4", "150 $aOwls$xHistory", "550 $0(XX-1)2$aEulen$4obal$wr"),
    authority("5", "150 $aNight birds", status="x"),
    authority("6", "150 $aSea birds", "682 $iReplaced by$aGulls.", status="d"),
    authority("7", "180 $xHistory"),
]


def test_mesh(load):
    taxonomy = load(MESH)
    ids = ("X01.5", "Y02.7", "http://id.nlm.nih.gov/mesh/D3")
    assert taxonomy["D3"] == Topic("D3", "Feathers", ("D1", "D2"), "Covers a bird.", ("Down",), ids)
    assert (taxonomy.ids, taxonomy.problems) == (("D1", "D2", "D4", "D3"), ())


def test_mesh_descriptors_above_each_other(load):
    records = [("D1", "Mind", "F01"), ("D2", "Ethics", "K01 F01.1.1"), ("D3", "Morals", "K01.1 F01.1")]
    taxonomy = load(mesh(*(descriptor(*record) for record in records)))
    assert {topic.id: topic.parents for topic in taxonomy} == {"D1": (), "D3": ("D1",), "D2": ("D3",)}
    assert "'Morals' under 'Ethics'" in taxonomy.problems[0]


def test_obo(load):
    taxonomy = load(OBO.replace("\n", "\r\n"))
    assert taxonomy.topics == (
        Topic("B:1", "bird"),
        Topic("B:2", "wing, left", ("B:1",), 'A "limb" for flight.', ("pinion",), ("B:20",)),
        Topic("B:4", "owl", ("B:1",)),
    )
    assert list(LabelResolver(taxonomy).topics("http://purl.obolibrary.org/obo/B_3")) == ["B:2"]


def test_dspace(load):
    taxonomy = load(DSPACE)
    assert taxonomy.topics == (
        Topic("Fish", "Fish"),
        Topic("b", "Birds", (), "With feathers"),
        Topic("Birds > Gulls", "Gulls", ("b",)),
        Topic("Birds > Owls", "Owls", ("b",)),
    )
    assert "such as 'x'" in taxonomy.problems[0]
    assert list(LabelResolver(taxonomy).topics("Our subjects::Birds::Owls")) == ["Birds > Owls"]


def test_eprints(load):
    assert load(EPRINTS).topics == (
        Topic("all", "Subjects"),
        Topic("QL", "QL Zoology", ("all",), "", ("Zoology",)),
        Topic("owl", "Owls: by night", ("QL", "all")),
    )
    assert load(EPRINTS_XML).topics == (Topic("b", "Birds", (), "", ("Vögel",)), Topic("o", "Owls", ("b",)))
    assert load(EPRINTS_XML, "de")["b"].name == "Vögel"


@pytest.mark.parametrize("write", [binary, marcxml])
def test_marc_authorities(load, write):
    taxonomy = load(write(*AUTHORITIES))
    uri = "http://id.loc.gov/authorities/subjects/sh99000001"
    assert taxonomy.topics == (
        Topic(
            "1", "Birds", (), "All that fly.", ("Vögel",), ("(XX-1)1", uri, "sh99000001"), "topic", "$aBirds"
        ),
        Topic("2", "Owls", ("1",), "", ("Night birds",), ("(XX-1)2",), "topic", "$aOwls"),
        Topic("3", "Gulls", ("1",), "", (), ("(XX-1)3",), "topic", "$aGulls"),
        Topic("4", "Owls -- History", ("2",), "", (), ("(XX-1)4",), "topic", "$aOwls$xHistory"),
    )
    assert taxonomy.replaced == {"5": ("2",), "6": ("3",)}
    assert taxonomy.problems[0].endswith("subdivisions are left out: 1.")
    assert list(LabelResolver(taxonomy).topics("Owls <(DLC)sh 99000001>")) == ["1"]


def test_marc_authorities_keep_their_kinds_and_subfields(load):
    fields = ["151 $aMaine$xHistory$y19th century$vMaps", "155 $aAtlases", "100 $aPlato$tMeno"]
    records = [authority(str(number), field) for number, field in enumerate(fields)]
    records[2]["100"].indicator1 = "0"
    assert [subject_heading(topic) for topic in load(marcxml(*records))] == [
        ("place", "651", " ", [("a", "Maine"), ("x", "History"), ("y", "19th century"), ("v", "Maps")]),
        ("genre", "655", " ", [("a", "Atlases")]),
        ("person", "600", "0", [("a", "Plato"), ("t", "Meno")]),
    ]


def test_mesh_has_places_and_publication_types(load):
    records = [
        descriptor(f"D{number}", "Name", "").replace("Record>", f'Record DescriptorClass="{number}">', 1)
        for number in range(1, 5)
    ]
    assert [subject_heading(topic).tag for topic in load(mesh(*records))] == ["650", "655", "650", "651"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (mesh(descriptor("", "A", "X01")), "line 4: the descriptor has no DescriptorUI"),
        (MESH[:-40], "line"),
        ("[Term]\nname: bird\n", "line 1: the term has no id"),
        ("[Term]\nid: B:1\nbird\n", "line 3: 'bird' is not an OBO line"),
        ('<node id="v" label="V"/>', "no topics"),
        (EPRINTS + "Fish\n", "line 6: 'Fish' is not an EPrints subject"),
        (binary(*AUTHORITIES)[:-9], "record 7: the record is cut short"),
        (binary(authority("1", "245 $aOn owls", kind="a")), "bibliographic records"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_refusals_name_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([*map(str.encode, (MESH, OBO, DSPACE, EPRINTS, EPRINTS_XML)), binary(*AUTHORITIES)]),
    st.integers(0, 1500),
    st.binary(max_size=4),
)
def test_any_damage_gives_topics_or_a_clear_error(load, content, at, noise):
    at %= len(content)
    with suppress(InputError):
        assert all(topic.id and topic.name for topic in load(content[:at] + noise + content[at + 2 :]))


@pytest.mark.parametrize(("file", "topics", "depth"), [("eprints-subjects", 280, 4), ("go.obo", 2, 2)])
def test_published_files(shared, file, topics, depth):
    taxonomy = Taxonomy.load(shared / "formats/more" / file)
    assert (len(taxonomy), taxonomy.depth, taxonomy.problems) == (topics, depth, ())
