import csv
import gzip
import io
import json
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pyoxigraph
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.core.errors import InputError, UsageError
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.formats import builder
from hmltc.data.taxonomy.formats.tables import table

SKOS = """# A scheme of our own
@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix dct: <http://purl.org/dc/terms/> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
:scheme a s:ConceptScheme ; s:prefLabel "Scheme" ; s:hasTopConcept :physics .
:physics a s:Concept ; s:prefLabel "Physics"@en-GB, "Physik"@de ; s:narrower :optics ; s:notation "53" ;
    s:definition "Matter"@en-GB, "Materie"@de .
:optics s:prefLabel "Optics" ; s:altLabel "Light"@en .
:rays a s:Concept ; s:prefLabel "Rays"@en ; s:broader :physics ; owl:deprecated true ; dct:isReplacedBy :beams .
:beams owl:deprecated true ; dct:isReplacedBy :optics .
:lasers a s:Concept ; xl:prefLabel [ xl:literalForm "Lasers"@en ] ; s:broader :rays, :optics .
"""
EX = "http://example.org/"
TREE = {"Physics": [], "Optics, applied": ["Physics"], "Lasers": ["Optics, applied"], "Biology": []}
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def by_name(taxonomy):
    return {topic.name: [taxonomy[parent].name for parent in topic.parents] for topic in taxonomy}


def links(taxonomy):
    return {topic.id: " ".join(topic.parents) for topic in taxonomy}


@pytest.mark.parametrize("syntax", [None, "ttl", "rdf", "nt", "jsonld"])
def test_skos_in_each_syntax(load, syntax):
    content = SKOS.encode()
    if syntax:
        triples = pyoxigraph.parse(SKOS, pyoxigraph.RdfFormat.TURTLE)
        content = pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.from_extension(syntax))
    taxonomy = load(gzip.compress(content))
    assert taxonomy.topics == (
        Topic(f"{EX}physics", "Physics", (), "Matter", ("Physik",), ("53",)),
        Topic(f"{EX}optics", "Optics", (f"{EX}physics",), "", ("Light",)),
        Topic(f"{EX}lasers", "Lasers", (f"{EX}optics", f"{EX}physics")),
    )
    assert taxonomy.replaced == {f"{EX}beams": (f"{EX}optics",), f"{EX}rays": (f"{EX}optics",)}


def test_languages(load):
    physics = load(SKOS, "de")[f"{EX}physics"]
    assert (physics.name, physics.description, physics.other_names) == ("Physik", "Materie", ("Physics",))
    table = f"uri,notation,label_fi,label_en\n{EX}a,1,optiikka,optics\n{EX}b,,valo,\n"
    assert [topic.name for topic in load(table)] == ["optics", "valo"]
    assert load(table, "fi")[f"{EX}a"] == Topic(f"{EX}a", "optiikka", (), "", ("optics",), ("1",))
    with pytest.raises(UsageError, match="It has: en, fi"):
        load(table, "sv")


@pytest.mark.parametrize(
    "text",
    [
        'id,parent,name\np,,Physics\no,p,"Optics, applied"\nl,o,Lasers\nb,,Biology\n',
        "Our subjects;;\n;;\nLabel;Topic ID;Parent-ID\nPhysics;1;NULL\nOptics, applied;2;1.0\nLasers;3;2\nBiology;4;0",
        "Name\tBroader\nPhysics\t\nOptics, applied\tphysics\nLasers\tOptics, applied\nBiology\n",
        "p\t\tPhysics\no\tp\tOptics, applied\nl\to\tLasers\nb\t\tBiology\n",
        "Level 1\tLevel 2\tLevel 3\nPhysics\tOptics, applied\tLasers\nBiology\t\t\n",
        "Category\tSubcategory\tSub-subcategory\nPhysics\n\tOptics, applied\n\t\tLasers\nBiology\n",
        "L1\tL2\tname\nPhysics\tOptics, applied\tLasers\nBiology\t\t\n",
        "code\ttitle\n1.\tPhysics\n1.10\tOptics, applied\n1.10.1\tLasers\n10\tBiology\n",
        "code\tname\n51\tPhysics\n5102\tOptics, applied\n510202\tLasers\n31\tBiology\n",
        "code\tname\n530\tPhysics\n535\tOptics, applied\n535.58\tLasers\n570\tBiology\n",
        "code\tname\n1.00.00\tPhysics\n1.03.00\tOptics, applied\n1.03.06\tLasers\n2.00.00\tBiology\n",
        "code\tname\n020000\tPhysics\n020500\tOptics, applied\n020502\tLasers\n100000\tBiology\n",
        "code;name\n530;Physics\n535;Optics, applied\n535,58;Lasers\n570;Biology\n",
        "H\tPhysics\nH01\tOptics, applied\nH01.671\tLasers\nB\tBiology\n",
        "Physics;H01\nOptics, applied;H01.671\nLasers;H01.671.606\nBiology;H02\n",
        "code\ttext\n78-XX\tPhysics\n78Axx\tOptics, applied\n78A60\tLasers\n92-XX\tBiology\n",
        "Physics > Optics, applied > Lasers\nBiology\n",
        '# ours\nPath\n"CCS->Physics->Optics, applied->Lasers"\nCCS->Biology\nCCS->Physics\n',
        "id\tpath\n3\tPhysics/Optics, applied/Lasers\n1\tPhysics\n4\tBiology\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_one_tree_in_many_forms(load, text, encoding):
    taxonomy = load(text.replace("\n", "\r\n").encode(encoding))
    assert (by_name(taxonomy), taxonomy.problems) == (TREE, ())


def test_a_guessed_encoding_is_named(load):
    taxonomy = load("id,name\na,Écologie générale\nb,Mathématiques appliquées\n".encode("cp1252"))
    assert taxonomy["a"].name == "Écologie générale"
    assert "read as windows-1252" in taxonomy.problems[0]


def test_bytes_that_are_not_text(load):
    with pytest.raises(InputError, match="old Excel"):
        load(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load("id,name\na,Écologie".encode("utf-16")[:-1])


def test_a_pasted_table(load):
    text = "```csv\nfield_id,field_name,topic_id,topic_name\n1,Cafe\u0301,11.0,A\xa0B\n1,Café,12.0,C\n```\n"
    assert {topic.id: topic.name for topic in load(text)} == {"1": "Café", "11": "A B", "12": "C"}


def test_a_workbook(load):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["Subjects"], ["ID", "Parent", "Name"], [1, None, "A > B"], [2, 1, "C"]):
        book.active.append(row)
    book.save(saved)
    assert links(load(saved.getvalue())) == {"1": "", "2": "1"}


def test_levels_with_ids_that_clash(load):
    taxonomy = load(
        "topic_id,topic_name,field_id,field_name,keywords\n1,Optics,1,Physics,lens\n2,Heat,1,Physics,\n"
    )
    assert links(taxonomy) == {"field/1": "", "topic/1": "field/1", "topic/2": "field/1"}
    assert taxonomy["topic/1"].description == "lens"


@pytest.mark.parametrize("prefix", ["", "T"])
def test_serial_numbers_imply_no_tree(load, prefix):
    assert load("id,name\n" + "".join(f"{prefix}{n},N{n}\n" for n in range(1, 1200))).depth == 1


def test_serial_numbers_under_a_letter(load):
    taxonomy = load("code,name\nA,a\n" + "".join(f"A{n},N{n}\n" for n in range(1, 13)))
    assert {topic.parents for topic in taxonomy} == {(), ("A",)}
    assert load("code,name\nC,a\nC1,b\nC12,c\n")["C12"].parents == ("C1",)


def coded(codes, heading="code"):
    return f"{heading},name\n" + "".join(f"{code},Topic {code}\n" for code in codes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (coded(["500", "510", "512", "512.7", "512.72", "535"]), ["", "500", "510", "512", "512.7", "500"]),
        (coded(["0", "4.6", "100", "150", "500"]), ["", "0", "", "100", ""]),  # saved by a spreadsheet
        (coded(["500.0", "510.0", "512.7"]), ["", "500.0", "510.0"]),
        (coded(["510", "511", "512"], "DDC"), ["", "510", "510"]),
        (coded(["101", "101.1", "101.11", "110", "111"]), ["", "101", "101", "", ""]),
        (coded(["A", "A.0", "A.1"]), ["", "A", "A"]),
    ],
)
def test_dewey_and_what_is_not_dewey(load, text, expected):
    taxonomy = load(text)
    codes = [line.partition(",")[0] for line in text.splitlines()[1:]]
    assert ([links(taxonomy)[code] for code in codes], taxonomy.problems) == (expected, ())


@pytest.mark.parametrize(
    "codes",
    [
        range(1, 5000),
        range(101, 400),
        range(1000, 1400),
        [f"{n:03}" for n in range(1, 130)],
        sorted({n * n % 9973 for n in range(1500)}),
        [f"http://example.org/p{n}" for n in range(1, 300)],
        ["art", "arts", "biology", "law", "music"],
    ],
)
def test_plain_ids_stay_flat_with_no_note(load, codes):
    taxonomy = load(coded(codes))
    assert (taxonomy.depth, taxonomy.problems) == (1, ())


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (coded(["Q", "QA", "QA75", "QC", "R"]), "flat, although its codes look nested (QA under Q)"),
        (coded(["1", "1-1", "1-2", "2"]), "(1-1 under 1)"),
        (coded(["5", "51", "512", "512.7", "53"]), "4 topics of the list are read as top topics"),
        (coded(["cs.AI", "cs.CL", "math.CO"]), "no topic is 'cs'"),
        ("id,parent,name\n1,,A\n1.1,,B\n", "fill in the column of parents"),
        (f"uri,notation,label\n{EX}x,1,A\n{EX}y,1.1,B\n", "(1.1 under 1)"),
        (
            SKOS.split(":scheme")[0] + ':a a s:Concept; s:notation "1". :b a s:Concept; s:notation "1.1".',
            "broader",
        ),
        ("id,parent,name,Used For,colour\na,,A,B,red\n", "'Used For' is not used. If it holds other names"),
        ("id,parent,description\na,,All about birds\n", "the texts under 'description' stand in"),
        (
            "id,parent,Benennung\na,,Vögel\n",
            "the ids stand in for them. Give the column of names the heading",
        ),
        ("L1,L2,Usage notes\nA,B,C\n", "call it description"),
        ("id,title\n1,On the colouring of sparse graphs\n", "titles of papers"),
        ("id,label\np1,Optics\np2,Optics\np3,Tides\n", "2 are called 'Optics'"),
        ("id,topic\np1,Optics\np2,Tides\n", "those of a file of labels"),
        ("name\n1 Physics\n1.1 Optics\n2 Logic\n", "(1.1 under 1). To get the tree, move them"),
        ("name\nPhysics\n  Optics\nLogic\n", "line 3 is indented"),
        ("id,name,level\n1,Physics,1\n2,Optics,2\n3,Lasers,3\n4,Logic,1\n", "Not used: 'level'"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_passed_over_is_said(load, text, note):
    (problem,) = load(text).problems
    assert note in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("doi,title\n10.5555/a,Tides\n10.5555/b,Lasers\n", "table of papers"),
        ("paper_id,category\np1,Optics\n", "of their labels"),
        ("id,dc.title[en],dc.description.abstract[en]\n1,Tides,Moons flex.\n", "table of papers"),
        ("day,rain\n1/2/2020,3\n1/3/2020,0\n", "not a taxonomy in a form"),
        (f"{EX}a,{EX}above,{EX}b\n{EX}b,{EX}above,{EX}c\n", "not a taxonomy in a form"),
    ],
    ids=["dois", "labels", "dspace", "dates", "triples"],
)
def test_a_table_of_other_things_is_no_list_of_topics(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "last", ["Total,,", "TOTAL:,,2", ",,Grand total", "Summe,1.234,", "(2 rows),,", "Total: 2 topics"]
)
def test_a_closing_total_is_no_topic(load, last):
    taxonomy = load(f"id,parent,name\na,,Total\nb,a,Sum\n{last}\n")
    assert by_name(taxonomy) == {"Total": [], "Sum": ["Total"]}
    assert [problem[:17] for problem in taxonomy.problems] == ["Line 4 is a total"]


@pytest.mark.parametrize("rows", [1, 9000])
@pytest.mark.parametrize("row", ["t{},Topic\n", "Topics > Topic {}\n"])
def test_a_nul_byte_is_named_with_its_line(load, row, rows):
    text = ("id,name\n" if "," in row else "path\n") + "".join(map(row.format, range(rows)))
    with pytest.raises(InputError, match=f"line {rows + 2}: there is a NUL byte"):
        load(text + row.format("\0"))


def test_paths_may_all_hold_commas(load):
    assert len(load("Arts, fine\nArts, fine/Painting\nArts, fine/Music\n")) == 3


def test_a_flat_list_says_what_it_did_not_use(load):
    assert "Not used: 'category'" in load("id,name,category\n1,Optics,Physics\n").problems[0]


def test_a_missing_code_is_bridged_and_reported(load):
    taxonomy = load("code,name\nA,a\nA.1.2,b\n")
    assert links(taxonomy) == {"A": "", "A.1.2": "A"}
    assert "'A.1'" in taxonomy.problems[0]


def test_msc_codes_that_a_spreadsheet_made_numbers(load):
    taxonomy = load("code,text\n03-XX,a\n03Exx,b\n3E+020,c\n30-XX,d\n30Exx,e\n3E+020,f\n3000000,g\n")
    assert [taxonomy[code].name for code in ("03E20", "30E19", "30E05")] == ["c", "f", "g"]
    assert taxonomy["30E05"].parents == ("30Exx",)
    assert "restored" in taxonomy.problems[0]


def test_retired_rows(load):
    taxonomy = load("id,parent,name,replaced_by,deprecated\na,,A\nb,a,B,c;d\nc,b,C\nd,,D\ne,,E,,yes\n")
    assert links(taxonomy) == {"a": "", "c": "a", "d": ""}
    assert taxonomy.replaced == {"b": ("c", "d"), "e": ()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Dear colleague\nthank you\n", "not a taxonomy"),
        ("id,title,abstract\n1,A,B\n", "table of papers"),
        ("id,parent,name\na,,A\na,,B\n", "line 3: the id 'a' is named 'B', but 'A' on line 2"),
        ("id,parent,name\na,,Heat, light\n", "line 2: the row has 4 cells"),
        ("id,parent,name\n,,A\n", "line 2: the topic has no id"),
        ("id,parent,name\na,b,A\nb,a,B\n", "cycle: [ab] > [ab] > [ab]"),
        ("id,parent,name\na,,X\nb,,X\nc,X,C\n", "could be any of a, b"),
        ("id,oberbegriff,name\na,,A\nb,a,B\n", "'oberbegriff' names other topics"),
        ("Nummer,Bezeichnung\n1,A\n1.1,B\n", "Line 1 has 'Nummer, Bezeichnung'"),
        ("Nummer,Pfad\n1,A > B\n2,A > C\n", "Line 1 has"),
        ("code,text\n03-XX,a\n03Axx,b\n01-Mar,c\n", "line 4: '01-Mar' is not an MSC code"),
        (" > ".join(map(str, range(33))), "32 levels"),
        ("@prefix : <x:> .\n:a :b nope:c .\n", "line 2: not valid Turtle"),
        ("@prefix : <x:> .\n:a :b " + "[ :c " * 5000, "line 2: not valid Turtle"),
        ("<?xml version='1.0'?><papers><paper/></papers>", "not a SKOS vocabulary"),
        ('{"topics": [{"id": 1}], "replaced": {}}', "neither JSON-LD nor"),
        ("PMID,Title,Authors,Journal\n1,A,B,C\n", "table of papers"),
        ("id,topic,name,path,score,model\n1,o,Optics,Optics,0.9,m\n", "table of papers"),
        ("TY  - JOUR\nUR  - a/b\nER  -\n", r"papers \(RIS\)"),
        ("@book{a,\n title = {In/out}}\n", r"papers \(BibTeX\)"),
        ('{"id": "a"}\n{"id": "b"}\n', "JSON Lines"),
        ("<!DOCTYPE html><html><body>Topics</body></html>", "a web page"),
        ("<?xml version='1.0'?>\n<xml><records/></xml>", "outermost element is <xml>"),
        ("*NEWRECORD\nMH = In/out\n", "MeSH in its ASCII form"),
        ("id: a/b\nname: c/d\nparent: e/f\n", "YAML"),
        ("[paths]\nin = data/a\nout = data/b\n", "not a taxonomy"),
        ("Come and/or write.\nIt is free\nAsk him/her\nThanks\n", "not a taxonomy"),
        (
            "<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'><a><b><c/><c/></b></a></rdf:RDF>",
            "namespaces are required",
        ),
        ("@prefix r: <http://www.w3.org/2000/01/rdf-schema#> . <x:a> r:subClassOf <x:b> .", "OBO release"),
        ('{"@graph":' + "[" * 300 + "]" * 300 + "}", "limit of 200"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "place", ["URL", ["URL"], {"@import": "URL"}, {"x": {"@id": "x:y", "@context": "URL"}}]
)
def test_contexts_outside_the_file_are_not_read(load, tmp_path, place):
    (context := tmp_path / "context.json").write_text('{"@context": {}}')
    with pytest.raises(InputError, match="never fetches"):
        load(json.dumps({"@context": place, "@id": "x:a", "name": "A"}).replace("URL", context.as_uri()))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_limits_hold_under_a_cap(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    files = {
        "1 MB": f'<!DOCTYPE RDF [<!ENTITY e0 "ha">{entities}]><RDF>&e10;</RDF>',
        "16 MB": "id,parent,name\na,," + "x" * (17 << 20),
    }
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)\n"
        "from hmltc.cli import execute; print([execute(['taxonomy', file]) for file in sys.argv[1:]])"
    )
    for limit, content in files.items():
        (tmp_path / limit[0:2]).write_text(content)
    command = [sys.executable, "-c", script, *(tmp_path / limit[0:2] for limit in files)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == "[3, 3]", done.stderr
    assert all(limit in done.stderr for limit in files), done.stderr


@pytest.mark.parametrize("text", [coded(range(4)), "A > B\nC > D\n"])
def test_the_limit_on_topics(load, monkeypatch, text):
    for module in (builder, table):
        monkeypatch.setattr(module, "MAX_TOPICS", 3)
    with pytest.raises(InputError, match="over the limit of 3 topics"):
        load(text)


@st.composite
def taxonomies(draw):
    names = draw(
        st.lists(st.text('aé漢 ,;">/', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=8)
    )
    above = [draw(st.sets(st.integers(0, n - 1), max_size=2)) if n else () for n in range(len(names))]
    return Taxonomy(Topic(f"t{n}", name, tuple(f"t{p}" for p in above[n])) for n, name in enumerate(names))


@seeded
@given(taxonomies(), st.sampled_from(",;\t"), st.randoms(use_true_random=False))
def test_what_is_written_is_read(load, taxonomy, separator, random):
    rows = [(topic.id, parent, topic.name) for topic in taxonomy for parent in topic.parents or [""]]
    random.shuffle(rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "parent", "name"), *rows])
    assert load(text.getvalue()).topics == taxonomy.topics
    assert load(json.dumps(taxonomy.to_json())).fingerprint == taxonomy.fingerprint


@seeded
@given(
    st.sampled_from(
        [
            SKOS,
            "id,parent,name\na,,A\nb,a,B\n",
            "A > B\nA > C\n",
            "L1,L2\nA,B\n,C\n",
            "A\ta\nA01\tb\n",
            "500\ta\n512.7\tb\n",
        ]
    ),
    st.integers(0, 900),
    st.binary(max_size=12),
)
def test_any_bytes_give_topics_or_a_clear_error(load, text, at, noise):
    at %= len(text)
    with suppress(InputError):
        assert all(
            topic.id and topic.name for topic in load(text[:at].encode() + noise + text[at + 3 :].encode())
        )


@pytest.mark.parametrize(
    ("file", "topics", "tops"),
    [
        ("data/taxonomies/acm-ccs-2012.xml.gz", 2113, 13),
        ("data/taxonomies/acm-ccs-2012-older.xml.gz", 2299, 14),
        ("data/taxonomies/mesh-2020.tsv.gz", 60682, 16),
        ("data/taxonomies/msc-2020.csv.gz", 6603, 63),
        ("data/taxonomies/openalex-topics.csv.gz", 4 + 26 + 252 + 4516, 4),
        ("formats/annif-vocab/subjects.tsv", 125, 125),
        ("formats/annif-vocab/subjects.csv", 125, 125),
    ],
)
def test_published_schemes(shared, file, topics, tops):
    taxonomy = Taxonomy.load(shared / file)
    assert (len(taxonomy), (taxonomy.levels == 1).sum()) == (topics, tops)


def test_a_thesaurus_that_was_cut(shared):
    taxonomy = Taxonomy.load(shared / "formats/annif-vocab/stw-skos.ttl")
    assert (len(taxonomy), len(taxonomy.replaced)) == (449, 66)
    assert taxonomy.problems[-1].startswith("279 parents")
