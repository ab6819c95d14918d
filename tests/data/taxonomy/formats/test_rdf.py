"""RDF as its publishers write it. The vocabularies are model-written."""

import json

import pytest

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.subject_headings import subject_heading

SKOS = "http://www.w3.org/2004/02/skos/core#"
GND = "https://d-nb.info/gnd/"
LCSH = "http://id.loc.gov/authorities/subjects/"
MESH = "http://id.nlm.nih.gov/mesh/"


def by_name(taxonomy):
    return {topic.name: [taxonomy[parent].name for parent in topic.parents] for topic in taxonomy}


def fields(taxonomy):
    return {
        heading.tag + heading.first_indicator + "".join(f"${code}{text}" for code, text in heading.subfields)
        for heading in map(subject_heading, taxonomy)
    }


GND_TURTLE = f"""@prefix g: <https://d-nb.info/standards/elementset/gnd#> . @prefix : <{GND}> .
:1-1 a g:SubjectHeadingSensoStricto ; g:preferredNameForTheSubjectHeading "Vo\\u0308gel" ; g:definition "Tiere"@de ;
    g:variantNameForTheSubjectHeading "Aves" ; g:gndIdentifier "1-1" ; g:oldAuthorityNumber "(DE-588)7-7" .
:2-2 g:preferredNameForTheSubjectHeading "Star (Vogel) / Gesang" ; g:broaderTermGeneric :1-1 ; g:relatedTerm :3-3 .
:3-3 g:preferredNameForThePlaceOrGeographicName "Vogelinsel" .
:4 g:preferredNameForThePerson "Fink, Ada" ; g:dateOfBirth "1801-02-03" ; g:dateOfDeath "1870" .
:5 g:preferredNameForThePerson "Otto II., Finkland, König" ; g:preferredNameEntityForThePerson
    [ g:personalName "Otto" ; g:counting "II." ; g:epithetGenericNameTitleOrTerritory "Finkland, König" ] .
:6 g:preferredNameForTheWork "Vogelbuch" ; g:firstAuthor :4 .
:7 g:preferredNameForTheConferenceOrEvent "Vogeltag (3. : 1999 : Ulm)" .
:8 g:preferredNameForTheCorporateBody "Vogelwarte (Ulm)" .
:9 g:preferredNameForTheFamily "Fink (Familie)" .
"""


@pytest.mark.parametrize("protocol", ["https", "http"])
def test_gnd(load, protocol):
    taxonomy = load(GND_TURTLE.replace("https://d-nb.info/standards", f"{protocol}://d-nb.info/standards"))
    birds = Topic(f"{GND}1-1", "Vögel", (), "Tiere", ("Aves",), ("(DE-588)7-7", "1-1"), "topic")
    assert (taxonomy[birds.id], taxonomy[f"{GND}2-2"].parents, taxonomy.problems) == (birds, (birds.id,), ())
    assert fields(taxonomy) == {
        "650 $aVögel",
        "650 $aStar$gVogel$xGesang",
        "651 $aVogelinsel",
        "6001$aFink, Ada$d1801-1870",
        "6000$aOtto$bII.$cFinkland, König",
        "6001$aFink, Ada$d1801-1870$tVogelbuch",
        "6112$aVogeltag$n3.$d1999$cUlm",
        "6102$aVogelwarte$gUlm",
        "6003$aFink$gFamilie",
    }
    resolver = LabelResolver(taxonomy)
    assert [*resolver.topics("Alt <(DE-588)7-7>"), *resolver.topics("gnd:1-1")] == [birds.id] * 2
    assert list(resolver.topics("Star <Vogel> -- Gesang")) == [f"{GND}2-2"]


def test_only_a_publishers_file_may_have_a_cycle(load):
    assert "cycle are left out" in load(GND_TURTLE + ":1-1 g:broaderTermGeneral :2-2 .").problems[0]
    with pytest.raises(InputError, match="has a cycle"):
        load(f"@prefix s: <{SKOS}> . <a> a s:Concept ; s:broader <b> . <b> a s:Concept ; s:broader <a> .")


def lines(*graphs):
    """As the Library of Congress's bulk downloads have them."""
    context = "http://127.0.0.1:9/context.json"
    return "".join(json.dumps({"@context": context, "@graph": graph, "@id": "/x"}) + "\n" for graph in graphs)


def authority(id_, label, type_, **more):
    node = {
        "@id": id_ if id_.startswith("_:") else LCSH + id_,
        "@type": ["madsrdf:Authority", f"madsrdf:{type_}"],
    }
    named = {"madsrdf:authoritativeLabel": {"@language": "en", "@value": label}}
    return node | named | {f"madsrdf:{key}": value for key, value in more.items()}


def test_lcsh_in_mads(load):
    def variant(label):
        return {"@id": "_:b0", "@type": "madsrdf:Variant", "madsrdf:variantLabel": label}

    in_lcsh = {"isMemberOfMADSScheme": {"@id": LCSH[:-1]}}
    parts = [
        authority("sh1", "Tides", "Topic"),
        authority("sh8-781", "Maine", "Geographic"),
        authority("sh5", "History", "Topic"),
        authority("_:b1", "20th century", "Temporal"),
        authority("_:b2", "Maps", "GenreForm"),
    ]
    components = {"@list": [{"@id": part["@id"]} for part in parts]}
    label = "Tides--Maine--History--20th century--Maps"
    subdivisions = {"@id": f"{LCSH}collection_Subdivisions"}
    taxonomy = load(
        lines(
            [authority("sh1", "Tides", "Topic", hasVariant={"@id": "_:b0"}, **in_lcsh), variant("Ebb")],
            [
                authority("sh2", "Fundy, Bay of", "Geographic", hasVariant={"@id": "_:b0"}, **in_lcsh),
                variant("Bay"),
            ],
            [authority("sh3", label, "ComplexSubject", componentList=components, **in_lcsh), *parts],
            [
                authority("sh4", "Tide family", "FamilyName", **in_lcsh)
                | {"bflc:marcKey": "1003 $aTide family"}
            ],
            [authority("sh5", "History", "Topic", isMemberOfMADSCollection=subdivisions, **in_lcsh)],
            [
                {
                    "@id": f"{LCSH}sh6",
                    "madsrdf:variantLabel": "Ebb",
                    "madsrdf:useInstead": {"@id": f"{LCSH}sh1"},
                }
            ],
        )
    )
    assert fields(taxonomy) == {
        "650 $aTides",
        "651 $aFundy, Bay of",
        "650 $aTides$zMaine$xHistory$y20th century$vMaps",
        "6003$aTide family",
    }
    assert [topic.other_names for topic in taxonomy] == [("Ebb",), ("Bay",), (), ()]
    assert taxonomy.replaced == {f"{LCSH}sh6": (f"{LCSH}sh1",)}
    assert [problem[:12] for problem in taxonomy.problems] == ["Subdivisions"]


def concept(id_, label, parent=None):
    node = {"@id": LCSH + id_, "@type": "skos:Concept", "skos:prefLabel": label}
    return node | ({"skos:broader": {"@id": LCSH + parent}} if parent else {})


def test_lcsh_in_skos(load):
    text = lines([concept("sh1", "Tides")], [concept("sh1", "Tides"), concept("sh2", "Bores--Maine", "sh1")])
    taxonomy = load(text)
    assert by_name(taxonomy) == {"Tides": [], "Bores--Maine": ["Tides"]}
    assert "will code those as $x" in taxonomy.problems[0]
    with pytest.raises(InputError, match="line 2: not valid JSON"):
        load(text[:-20])


@pytest.mark.parametrize("order", [("@context", "@graph"), ("@graph", "@context")])
def test_json_ld_that_is_too_large_for_one_record(load, order):
    padding = [{"@id": f"x:{number}", "x:note": "x" * (1 << 20)} for number in range(17)]
    document = {
        "@context": {"@version": 1.1, "skos": SKOS},
        "@graph": [concept("sh1", "Tides"), *padding, concept("sh2", "Bores", "sh1")],
    }
    assert by_name(load(json.dumps({key: document[key] for key in order}))) == {
        "Tides": [],
        "Bores": ["Tides"],
    }


def test_mesh(load):
    taxonomy = load(f"""@prefix v: <{MESH}vocab#> . @prefix : <{MESH}2025/> .
    @prefix r: <http://www.w3.org/2000/01/rdf-schema#> .
    :D1 a v:TopicalDescriptor ; r:label "Skin"@en ; v:treeNumber :X01 .
    :D2 a v:GeographicalDescriptor ; r:label "Roost"@en ; v:treeNumber :Z01 .
    :D3 a v:TopicalDescriptor ; r:label "Feathers"@en ; v:treeNumber :X01.5, :Z01.7 ; v:broaderDescriptor :D2 ;
        v:concept :M1 ; v:preferredConcept :M2 ; v:active true .
    :Z01.7 v:active false .
    :M1 a v:Concept ; r:label "Down"@en ; v:scopeNote "Soft."@en ; v:preferredTerm :T1 .
    :M2 a v:Concept ; v:scopeNote "Covers a bird."@en ; v:term :T2 .
    :T1 v:prefLabel "Down"@en . :T2 v:prefLabel "Plumes"@en ; v:altLabel "Plume"@en .
    :D4 a v:TopicalDescriptor ; r:label "[OBSOLETE] Quills"@en ; v:active false .
    :C1 a v:SCR_Chemical ; r:label "Keratin"@en .""")
    names = ("Down", "Plume", "Plumes")
    ids = ("X01.5", f"{MESH}D3")
    assert taxonomy["D3"] == Topic("D3", "Feathers", ("D1", "D2"), "Covers a bird.", names, ids, "topic")
    assert (taxonomy.ids, taxonomy["D2"].kind, taxonomy.replaced) == (("D1", "D2", "D3"), "place", {"D4": ()})


SCHEMES = f"""@prefix s: <{SKOS}> . @prefix a: <http://example.org/a/> . @prefix b: <http://example.org/b/> .
a:scheme s:hasTopConcept a:1 .
a:1 a s:Concept ; s:prefLabel "Birds" ; s:narrower a:2 ; s:closeMatch <http://example.net/1> ; s:exactMatch b:1 .
a:2 a s:Concept ; s:prefLabel "Owls" ; s:relatedMatch a:3 .
a:3 a s:Concept ; s:prefLabel "Night" .
<http://example.net/1> a s:Concept ; s:prefLabel "Oiseaux"@fr ; s:closeMatch a:1 .
b:1 a s:Concept ; s:prefLabel "Aves" ; s:inScheme b: .
"""
ATLASES = 'b:2 a s:Concept ; s:prefLabel "Atlases" ; s:inScheme b: ; s:broader a:1 .'


def test_the_targets_of_mappings_are_no_topics(load):
    taxonomy = load(SCHEMES)
    assert by_name(taxonomy) == {"Birds": [], "Night": [], "Owls": ["Birds"]}
    (problem,) = taxonomy.problems
    assert "such as http://example.net/1: 2. To read one of those schemes" in problem


def test_the_concepts_above_a_target_are_left_out_with_it(load):
    above = 'b:1 s:broader b:0 . b:0 a s:Concept ; s:prefLabel "Animalia" ; s:inScheme b: .'
    assert load(SCHEMES + above).topics == load(SCHEMES).topics


def test_gnd_in_json_ld(load):
    name = "https://d-nb.info/standards/elementset/gnd#preferredNameForTheSubjectHeading"
    lists = [
        [{"@id": f"{GND}{number}", name: [{"@value": text}]}] for number, text in enumerate(("Ebbe", "Flut"))
    ]
    assert list(by_name(load(json.dumps(lists)))) == ["Ebbe", "Flut"]


def test_a_scheme_is_chosen(load):
    assert "http://example.org/a/scheme (3), http://example.org/b/ (2)" in load(SCHEMES + ATLASES).problems[1]
    chosen = load(SCHEMES + ATLASES, concept_scheme="https://example.org/b")
    assert (by_name(chosen), chosen.problems) == ({"Aves": [], "Atlases": []}, ())
    with pytest.raises(
        UsageError, match=r"no concept in the scheme c\. It has: http://example\.org/a/scheme"
    ):
        load(SCHEMES, concept_scheme="c")
    with pytest.raises(UsageError, match="is not RDF"):
        load("id,name\na,A\n", concept_scheme="c")


def test_a_chosen_scheme_has_only_the_concepts_that_the_file_puts_in_it(load):
    chosen = load(SCHEMES, concept_scheme="http://example.org/a/scheme")
    assert by_name(chosen) == {"Birds": [], "Owls": ["Birds"]}
    assert chosen.problems == (
        "Concepts that name no scheme are left out, such as http://example.org/a/3: 1.",
    )


def test_the_command_reads_a_newer_version_in_the_same_scheme(tmp_path):
    (old := tmp_path / "old.ttl").write_text(SCHEMES)
    (new := tmp_path / "new.ttl").write_text(SCHEMES + ATLASES)
    result = hmltc.describe_taxonomy(old, diff=new, concept_scheme="http://example.org/b/")
    assert ([topic["name"] for topic in result["added"]], result["removed"]) == (["Atlases"], [])


RDF_XML = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE r:RDF [<!ENTITY skos "{SKOS}">]>
<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:s="&skos;">
<s:Concept r:about="#a b"><s:prefLabel>Vögel\x0b &amp; Eier</s:prefLabel></s:Concept>
</r:RDF>""".encode("latin-1")


def test_rdf_xml_in_another_encoding(load):
    assert load(RDF_XML).topics == (Topic("a b", "Vögel & Eier"),)


def test_rdf_xml_that_is_cut_between_two_concepts(load):
    with pytest.raises(InputError, match="cut short"):
        load(RDF_XML.removesuffix(b"</r:RDF>"))


@pytest.mark.parametrize(
    ("file", "topics", "name"),
    [
        ("gnd-4128319-3.ttl", 1, "Hauptschullehrer"),
        ("lcsh-bulk-skos.jsonld", 4, "ActionScript (Computer program language)"),
        ("lcsh-mads-term.rdf", 2, "Science"),
        ("mesh-samples.nt", 43, "Calcimycin"),
    ],
)
def test_published_files(shared, file, topics, name):
    taxonomy = Taxonomy.load(shared / "formats/library" / file)
    assert len(taxonomy) == topics
    assert name in by_name(taxonomy)
