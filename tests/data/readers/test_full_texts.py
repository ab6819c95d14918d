"""PDFs, the bodies of JATS, and long texts. The sample texts are model-written."""

import gzip
import json
import re

import pytest
from support.pdfs import pdf

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.pdf import paper_from_pdf
from hmltc.data.text.clean import MAX_CHARACTERS
from hmltc.models.classifier.inputs import as_papers

HEAD = "Roe et al., Sea Letters 12, page {}"
ARTICLE = pdf(
    [
        ("Sea Letters", 24),
        ("Tides in a narrow bay", 16),
        ("and the winter wind", 16),
        "Jane Roe and Sam Poe",
        "Published: 3 May 2019, doi:10.5555/Bay.1",
        ("Abstract", 12),
        "We measure the tides of a narrow bay for two years, and find that",
        "the wind sets their height in winter.",
        "Keywords: tides; coastal wind",
        ("1. Introduction", 12),
        "The water of a narrow bay is moved by the moon, and by meteoro-",
        "logical forces that are well-",
        "known to every sailor.",
        HEAD.format(1),
    ],
    [HEAD.format(2), "A gauge stood at the mouth of the bay, and another at its head.", "2"],
    [
        HEAD.format(3),
        "Storms from the west raised the water by as much as a metre.",
        "References",
        "Doe, J. (2001). Volcanoes of Io.",
        "Appendix A",
        "The gauges were read by hand on every day of both winters.",
    ],
    title="draft_v7.docx",
    author="Jane Roe, Sam Poe",
)
SCAN = pdf([], [], [])


def test_the_parts_of_an_article_are_found(write):
    [paper] = hmltc.read(write(ARTICLE, "bay.pdf"))
    assert (paper["id"], paper["title"]) == ("bay", "Tides in a narrow bay and the winter wind")
    assert paper["abstract"].startswith("We measure") and paper["abstract"].endswith("height in winter.")
    assert paper["keywords"] == ["tides", "coastal wind"]
    assert (paper["authors"], paper["year"]) == (["Jane Roe", "Sam Poe"], 2019)
    assert paper["body"] == (
        "1. Introduction The water of a narrow bay is moved by the moon, and by meteorological forces that are "
        "well-known to every sailor. A gauge stood at the mouth of the bay, and another at its head. Storms from the "
        "west raised the water by as much as a metre. Appendix A The gauges were read by hand on every day of both "
        "winters."
    )
    assert list(hmltc.Papers.from_dicts([paper_from_pdf(ARTICLE) | {"id": "bay"}])) == [paper]


@pytest.mark.parametrize("title", ["Abstract Interpretation of Loops in Programs for Tide Gauges", "Tides"])
@pytest.mark.parametrize("heading", ["Abstract ", "ABSTRACT: ", "Abstract—"])
def test_titles_and_headings_as_other_publishers_print_them(title, heading):
    abstract = "We measure the tides of a narrow bay for two years, and find their cause."
    body = ["I. INTRODUCTION", "The water of a narrow bay is moved by the moon, and by the wind in winter."]
    paper = paper_from_pdf(pdf([(title, 18), ("Jane Roe and Sam Poe", 12), heading + abstract, *body]))
    assert (paper["title"], paper["abstract"], paper["body"]) == (title, abstract, "\n".join(body))


def test_a_scan_or_a_broken_file_in_a_folder_costs_only_itself(write):
    folder = write(gzip.compress(ARTICLE), "papers/bay.pdf.gz").parent
    write(SCAN, "papers/scan.pdf")
    write(ARTICLE[:200], "papers/torn.pdf")
    result = hmltc.inspect(folder)
    assert (result["counts"]["papers"], result["counts"]["rejected"]) == (1, 2)
    assert result["files"][1]["rejects"][0].startswith(f"{folder}/scan.pdf: the PDF has no text layer")
    assert hmltc.read(folder).ids.to_pylist() == ["bay"]


@pytest.mark.parametrize(
    "scan",
    [SCAN, pdf(*[["Digitised by the library of the Example Institute of the Sea, with public funds"]] * 6)],
)
def test_a_scan_is_refused_by_name(write, scan):
    with pytest.raises(InputError, match=r"old\.pdf: the PDF has no text layer"):
        hmltc.read(write(scan, "old.pdf"))
    with pytest.raises(InputError, match="no text layer"):
        paper_from_pdf(scan)


@pytest.mark.parametrize("name", ["mdpi", "plos-one"])
def test_a_real_pdf_gives_what_its_publishers_xml_does(shared, name):
    [printed], [tagged] = (hmltc.read(shared / f"formats/pdf/{name}.{kind}") for kind in ("pdf", "xml"))
    assert printed["title"] == tagged["title"]
    for field, least in (("abstract", 0.97), ("body", 0.9)):
        found, wanted = (set(re.findall(r"[a-z]{4,}", paper[field])) for paper in (printed, tagged))
        assert len(found & wanted) > least * len(wanted)
        assert len(found & wanted) > (least - 0.1) * len(found)


def test_a_model_that_reads_no_full_text_says_so(write):
    for path in (write(ARTICLE, "bay.pdf"), write("id,title,body\n1,Tides,They rise.\n")):
        sources = find_sources([path], ReadOptions())
        assert "does not read full texts" in "".join(reading_notes(sources, ["id", "title", "abstract"]))
        assert reading_notes(sources) == []


def test_the_body_of_jats_is_its_running_text(write):
    article = """<article><front><article-meta><title-group><article-title>Tides</article-title></title-group>
    </article-meta></front><body><sec><title>Methods</title><p>We read gauges [<xref ref-type="bibr">1</xref>,<xref
    ref-type="bibr">2</xref>].</p><fig><caption>A map</caption></fig></sec></body>
    <back><ref-list><ref>Volcanoes of Io</ref></ref-list></back></article>"""
    assert next(iter(hmltc.read(write(article))))["body"] == "Methods: We read gauges."


def test_papers_with_only_a_body_have_text_and_ids_of_their_own(write):
    papers = hmltc.read(write("full_text,year\nTides rise.,2001\nWinds blow.,2002\n"))
    assert papers.has_text().all()
    assert len(set(papers.ids.to_pylist())) == len(set(papers.text_keys())) == 2
    assert papers.with_lead_as_abstract().abstracts.to_pylist() == ["Tides rise.", "Winds blow."]


@pytest.mark.parametrize("field", ["title", "abstract", "body"])
def test_the_end_of_a_long_text_is_kept(write, field):
    row = {"id": "1", field: "tide " * MAX_CHARACTERS + "last word"}
    for papers in (hmltc.read(write(json.dumps(row))), as_papers(row)):
        [paper] = papers
        assert paper["body"].endswith("tide last word")
        assert f"{paper['title']} {paper['abstract']} {paper['body']}".count("tide") == MAX_CHARACTERS
