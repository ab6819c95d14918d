"""Authors, venues, years and class numbers in every format. The sample records are model-written."""

import datetime
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.catalogue_files import harvest, marc, marcxml

import hmltc
from hmltc.data.class_numbers import predicted_schemes, without_schemes
from hmltc.data.ids import comparable_ids
from hmltc.data.metadata import name_and_identifier, parse_authors
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.class_labels import with_class_labels
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.records import text_hashes
from hmltc.data.readers.tally import Tally
from hmltc.data.readers.values import flag
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier.inputs import as_papers

ORCID = "https://orcid.org/0000-0002-1825-0097"
NAMES = ["Roe, Jane", "Poe, S."]
WITH_ID = [f"Roe, Jane <{ORCID}>", "Poe, S."]
MARC = marc(
    "1",
    "082 04$a551.46/4$223",
    "084 ##$aRZ 10420$2rvk",
    "100 1#$aRoe, Jane,$d1970-$eauthor.$0(DE-588)1234-5$1http://orcid.org/0000-0002-1825-0097",
    "245 10$aTides",
    "264 #3$bPrintworks",
    "264 #1$aKiel :$bBay Press,$c2019.",
    "490 0#$aSea Letters ;$v12",
    "700 1#$aPoe, S.",
)
CLASSES = ["ddc:551.464", "rvk:RZ 10420"]
CSL_AUTHORS = [
    {"family": "Roe", "given": "Jane", "ORCID": "http://orcid.org/0000-0002-1825-0097"},
    {"name": "Poe, S."},
]

# Each has the title Tides, in Sea Letters of Bay Press, 2019. Then come its authors and its classes.
RECORDS = {
    "plain": (
        'id,title,Authors,Journal,Publisher,Date,classes,RVK\n1,Tides,"Roe, Jane; Poe, S.",Sea Letters,Bay Press,'
        "3 May 2019,ddc:551.464,RZ 10420\n",
        NAMES,
        CLASSES,
    ),
    "dspace": (
        "id,dc.title,dc.contributor.author[en],dc.relation.ispartofseries,dc.publisher,dc.date.issued,dc.subject.ddc\n"
        '1,Tides,"Roe, Jane::ab-12::600||Poe, S.",Sea Letters;12,Bay Press,2019-05,551.464\n',
        NAMES,
        CLASSES[:1],
    ),
    "csl": (
        json.dumps(
            {
                "id": "a",
                "type": "article-journal",
                "title": "Tides",
                "author": CSL_AUTHORS,
                "publisher": "Bay Press",
            }
            | {"container-title": "Sea Letters", "issued": {"date-parts": [[2019, 5]]}}
        ),
        WITH_ID,
        [],
    ),
    "datacite": (
        json.dumps(
            {"doi": "10.5555/a", "titles": [{"title": "Tides"}], "publisher": {"name": "Bay Press"}}
            | {
                "creators": [
                    {"name": "Roe, Jane", "nameIdentifiers": [{"nameIdentifier": ORCID}]},
                    {"name": "Poe, S."},
                ]
            }
            | {"container": {"title": "Sea Letters"}, "publicationYear": 2019}
        ),
        WITH_ID,
        [],
    ),
    "ris": (
        "TY  - JOUR\nTI  - Tides\nAU  - Roe, Jane\nAU  - Poe, S.\nJO  - Sea Letters\n"
        "PB  - Bay Press\nPY  - 2019/05\nER  -\n",
        NAMES,
        [],
    ),
    "wos": (
        "PT J\nAF Roe, Jane\n   Poe, S.\nTI Tides\nSO Sea\n   Letters\nPU Bay Press\nPY 2019\nER\n",
        NAMES,
        [],
    ),
    "endnote": (
        "%0 Book\n%A Roe, Jane\n%A Poe, S.\n%T Tides\n%S Sea Letters\n%I Bay Press\n%D 2019\n",
        NAMES,
        [],
    ),
    "bibtex": (
        "@article{a, title={Tides}, author={Roe, Jane and\n {Wind and Wave Group} and others}, journal={Sea Letters},"
        " publisher={Bay Press}, year=2019, msc={86A05, 76B15}}",
        ["Roe, Jane", "Wind and Wave Group"],
        ["msc:86A05", "msc:76B15"],
    ),
    "marc": (marcxml(MARC), WITH_ID, CLASSES),
    "marc in oai": (harvest(marcxml(MARC)), WITH_ID, CLASSES),
    "mods": (
        f'<mods><titleInfo><title>Tides</title></titleInfo><name valueURI="{ORCID}"><namePart type="given">Jane'
        '</namePart><namePart type="family">Roe</namePart></name><name><namePart>Poe, S.</namePart></name>'
        "<originInfo><publisher>Bay Press</publisher><dateIssued>2019</dateIssued></originInfo>"
        '<classification authority="ddc">551.464</classification><subject><name><namePart>Neptune</namePart></name>'
        '</subject><relatedItem type="host"><titleInfo><title>Sea Letters</title></titleInfo></relatedItem></mods>',
        WITH_ID,
        CLASSES[:1],
    ),
    "dublin core": (
        harvest(
            "<dc><title>Tides</title><creator>Roe, Jane</creator><creator>Poe, S.</creator><date>2019-05-03</date>"
            "<source>Sea Letters; Vol. 12 (2019)</source><publisher>Bay Press</publisher><subject>tides</subject>"
            "<subject>info:eu-repo/classification/ddc/551.464</subject></dc>"
        ),
        NAMES,
        CLASSES[:1],
    ),
    "jats": (
        "<article><front><journal-meta><journal-title>Sea Letters</journal-title><publisher><publisher-name>Bay Press"
        "</publisher-name></publisher></journal-meta><article-meta><title-group><article-title>Tides</article-title>"
        f'</title-group><contrib-group><contrib contrib-type="author"><contrib-id>{ORCID}</contrib-id><name><surname>'
        'Roe</surname><given-names>Jane</given-names></name></contrib><contrib contrib-type="editor"><name><surname>'
        "Doe</surname></name></contrib></contrib-group><pub-date><year>2019</year></pub-date></article-meta></front>"
        "</article>",
        WITH_ID[:1],
        [],
    ),
    "pubmed": (
        "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article><Journal><Title>Sea Letters</Title>"
        "<PubDate><Year>2019</Year></PubDate></Journal><ArticleTitle>Tides</ArticleTitle><AuthorList><Author><LastName>"
        'Roe</LastName><ForeName>Jane</ForeName><Identifier Source="ORCID">0000-0002-1825-0097</Identifier></Author>'
        "</AuthorList><PublisherName>Bay Press</PublisherName></Article></MedlineCitation></PubmedArticle>"
        "</PubmedArticleSet>",
        WITH_ID[:1],
        [],
    ),
}


def metadata(papers):
    [paper] = papers
    return [paper[name] for name in ("title", *METADATA_FIELDS)]


@pytest.mark.parametrize("name", RECORDS)
def test_every_format_gives_the_metadata_that_it_has(write, name):
    content, authors, classes = RECORDS[name]
    assert metadata(hmltc.read(write(content))) == [
        "Tides",
        authors,
        "Sea Letters",
        "Bay Press",
        2019,
        classes,
    ]


@pytest.mark.parametrize("year", [2019, 2019.0, "2019-05", datetime.date(2019, 5, 3)])
@pytest.mark.parametrize("authors", [NAMES, "Roe, Jane and Poe, S.", str(NAMES)])
def test_python_and_parquet_take_metadata_in_any_usual_form(tmp_path, year, authors):
    row = {"id": "1", "title": "Tides", "authors": authors, "year": year, "venue": None, "classes": "DDC:551"}
    table = pa.Table.from_pylist([row])
    pq.write_table(table, tmp_path / "in.parquet")
    ways = [as_papers(row), as_papers(pd.DataFrame([row])), as_papers(table), hmltc.Papers.from_dicts([row])]
    for papers in (*ways, hmltc.Papers.cleaned(table), hmltc.read(tmp_path / "in.parquet")):
        assert metadata(papers) == ["Tides", NAMES, "", "", 2019, ["ddc:551"]]


def test_metadata_that_cannot_be_read_costs_no_paper(write):
    row = {
        "id": "1",
        "title": "Tides",
        "authors": "['Roe]",
        "year": "soon",
        "publisher": {"x": 1},
        "body": 7.5,
    }
    assert metadata(hmltc.read(write(json.dumps(row)))) == ["Tides", [], "", "", None, []]


@pytest.mark.parametrize(
    ("cell", "authors"),
    [
        ("Palmer, R. B.", ["Palmer, R. B."]),
        ("van der Berg, Jan Peter", ["van der Berg, Jan Peter"]),
        ("Roe, J., Poe, S., & Doe, A. B.", ["Roe, J.", "Poe, S.", "Doe, A. B."]),
        ("Roe J., Poe S.T.", ["Roe J.", "Poe S.T."]),
        ("J. Roe (Kiel, Germany), Sam Poe, Jr. and A. Doe et al.", ["J. Roe", "Sam Poe, Jr.", "A. Doe"]),
        ("Roe, Jane (57202); Poe, Sam (74022)", ["Roe, Jane", "Poe, Sam"]),
        ("M&uuml;ller, Jo", ["Müller, Jo"]),
        ("[No author name available]", []),
    ],
)
def test_a_cell_is_split_into_authors(cell, authors):
    assert parse_authors(cell) == authors


def test_an_author_is_a_name_an_identifier_or_both():
    entries = [WITH_ID[0], "Poe, S.", "0000-0002-1825-0097"]
    assert list(map(name_and_identifier, entries)) == [("Roe, Jane", ORCID), ("Poe, S.", ""), ("", ORCID)]


@pytest.mark.parametrize(
    ("name", "labels", "classes"),
    [
        ("marc", "082$a", CLASSES[1:]),
        ("marc", "084$a:rvk", CLASSES[:1]),
        ("plain", "RVK", CLASSES[:1]),
        ("mods", "classification[authority=ddc]", []),
        ("dublin core", "dc:subject", []),
    ],
)
def test_what_gives_the_labels_is_no_evidence(write, name, labels, classes):
    [paper] = hmltc.read(write(RECORDS[name][0]), fields={"labels": labels})
    assert paper["labels"]
    assert (paper["classes"], paper["keywords"]) == (classes, [])


@pytest.fixture
def dewey(write):
    return hmltc.Taxonomy.load(
        write("id,parent,name\n500,,Science\n550,500,Earth\n900,,History\n", "ddc.csv")
    )


def test_the_predicted_scheme_is_known_by_its_numbers_under_any_name(dewey):
    classes = [
        ["ddc:551.46", "local:550", "bk:38.90"],
        ["ddc:943", "bk:55.50"],
        ["ddc:330", "bk:15.40", "900"],
    ]
    schemes = predicted_schemes(classes, [["500", "550"], ["900"], ["900"]], dewey)
    assert schemes == ["", "ddc", "local"]
    rows = [{"classes": classes[0] + classes[2], "keywords": ["tides", "ddc:551"]}]
    [paper] = without_schemes(hmltc.Papers.from_dicts(rows), schemes)
    assert (paper["classes"], paper["keywords"]) == (["bk:38.90", "bk:15.40"], ["tides"])


def test_class_numbers_are_the_labels_where_the_taxonomy_is_their_scheme(write, dewey, sample):
    record = marc("1", "082 04$a550", "084 ##$a38.90$2bk", "245 10$aTides", "650 #0$aTides")
    found = find_sources([write(marcxml(record))], ReadOptions())
    for taxonomy, labels in ((dewey, ["550"]), (hmltc.Taxonomy.load(sample / "taxonomy.tsv"), ["Tides"])):
        [source], notes = with_class_labels(found, LabelResolver(taxonomy))
        assert next(Tally(source).papers()).labels.to_pylist() == [labels]
        assert bool(notes) == (taxonomy is dewey)


def test_a_hash_changes_with_the_fields_that_it_covers_and_no_others():
    rows = [{"title": "Tides", "authors": authors, "year": 2019} for authors in (None, [], ["Roe"], ["Poe"])]
    records = pa.RecordBatch.from_pylist(rows)
    of_text = text_hashes(records).tolist()
    with_authors = text_hashes(records, ["title", "abstract", "keywords", "authors"]).tolist()
    assert len(set(of_text)) == 1
    assert with_authors[:2] == of_text[:2]
    assert len(set(with_authors)) == 3


def test_a_body_always_counts_in_a_hash_if_it_is_all_the_text():
    rows = [{"title": title, "body": body} for title in ("Tides", "") for body in ("Ebb.", "Flood.")]
    hashes = text_hashes(pa.RecordBatch.from_pylist(rows))
    assert (hashes[0] == hashes[1], hashes[2] == hashes[3]) == (True, False)


def test_spellings_of_one_id_compare_equal():
    ids = ["10.5555/Ab", "https://doi.org/10.5555/aB", "e\u0301", "é", "Key", "key", None]
    assert comparable_ids(pa.array(ids)).to_pylist() == [
        "10.5555/ab",
        "10.5555/ab",
        "é",
        "é",
        "Key",
        "key",
        None,
    ]


def test_with_the_lead_among_the_fields_a_body_counts_wherever_there_is_no_abstract():
    rows = [{"title": "T", "abstract": text, "body": body} for text in ("", "A") for body in ("one", "two")]
    records = pa.RecordBatch.from_pylist(rows)
    plain = text_hashes(records).tolist()
    with_lead = text_hashes(records, ["title", "abstract", "keywords", "lead"]).tolist()
    assert plain[0] == plain[1]
    assert with_lead[0] != with_lead[1]
    assert with_lead[2:] == plain[2:]


def test_truth_values_are_read_in_the_languages_of_excel():
    assert [flag(word) for word in ("WAHR", "FALSCH", "PRAWDA", "FAŁSZ")] == [True, False, True, False]


@pytest.mark.parametrize(
    "years",
    [
        pa.array([2019, None, 7, 2019], pa.int32()),
        pa.array([2019, None, 7, 20190315]),
        pa.array([2019.0, float("nan"), None, 2019.0]),
        pa.array(["2019", None, "n.d.", "c2019"]),
        pa.array(["2019", None, "n.d.", "c2019"]).dictionary_encode(),
        pa.array([datetime.date(2019, 3, 15), None, None, datetime.date(2019, 1, 1)]),
    ],
)
def test_a_column_of_years_may_have_any_type(years):
    table = pa.table({"title": list("ABCD"), "year": pa.chunked_array([years[:1], years[1:]])})
    for given in (table, table.to_pandas(), table.to_pandas().convert_dtypes()):
        assert as_papers(given).column("year").to_pylist() == [2019, None, None, 2019]
    assert not len(as_papers(table.slice(0, 0)))
    assert as_papers(pa.table({"title": ["A"], "year": [None]})).column("year").to_pylist() == [None]


def test_a_parquet_file_is_recognised_whatever_text_encoding_it_seems_to_have(tmp_path, monkeypatch):
    monkeypatch.setattr("hmltc.data.files.text.detect_encoding", lambda file: "utf-16-le")
    pq.write_table(pa.table({"id": ["a"], "title": ["Tides"]}), tmp_path / "papers.parquet")
    [source] = find_sources([tmp_path / "papers.parquet"], ReadOptions())
    assert source.format == "parquet"
