"""MODS, JATS and EndNote XML, and texts in several languages. The sample records are model-written."""

import pytest
from support.catalogue_files import (
    ENGLISH,
    ENGLISH_TITLE,
    SPANISH,
    SPANISH_TITLE,
    harvest,
    records_of,
    saved,
)

from hmltc.core.errors import InputError
from hmltc.data.readers import read

MODS = """<mods xmlns="http://www.loc.gov/mods/v3">
<relatedItem type="host"><titleInfo><title>Sea Letters</title></titleInfo>
  <identifier type="doi">10.5555/journal</identifier><subject authority="lcsh"><topic>Seas</topic></subject>
  <recordInfo><recordIdentifier>journal</recordIdentifier></recordInfo></relatedItem>
<titleInfo type="abbreviated"><title>Tides</title></titleInfo>
<titleInfo><nonSort>The</nonSort><title>tides :</title><subTitle>a primer</subTitle></titleInfo>
<abstract type="content advice">Shows a wreck.</abstract><abstract>On water.</abstract>
<subject authority="lcsh"><topic>Tides</topic><geographic>Maine.</geographic></subject>
<subject><topic authority="gnd" valueURI="https://example.org/wind">Wind</topic></subject>
<subject><topic>ebb</topic><topic>flood</topic></subject>
<identifier type="doi" invalid="yes">10.5555/old</identifier><identifier type="doi">10.5555/a</identifier>
</mods>"""

JATS = r"""<article><front><journal-meta><journal-title>Sea Letters</journal-title></journal-meta><article-meta>
<article-id pub-id-type="pmid">7</article-id><article-id pub-id-type="pmc">42</article-id>
<article-categories><subj-group subj-group-type="heading"><subject>Research Article</subject></subj-group>
<subj-group><subject>Earth</subject><subj-group><subject>Tides</subject></subj-group></subj-group>
</article-categories>
<title-group><article-title>H<sub>2</sub>O<xref ref-type="fn">*</xref></article-title><subtitle>a primer</subtitle>
<alt-title>Water</alt-title></title-group>
<related-article><article-title>Another paper</article-title></related-article>
<abstract abstract-type="graphical"><p>A picture.</p></abstract>
<abstract><title>Abstract</title><sec><title>Aim</title><p>Find <inline-formula><alternatives>
<tex-math>\documentclass{minimal}\begin{document}$h$\end{document}</tex-math>
<mml:math><mml:mi>h</mml:mi></mml:math></alternatives></inline-formula>.</p></sec><p>Done.</p></abstract>
<kwd-group><title>Keywords</title><kwd>ebb</kwd></kwd-group></article-meta></front>
<back><ref><article-title>A cited paper</article-title></ref></back>
<sub-article><front><article-meta><abstract>A review.</abstract></article-meta></front></sub-article></article>"""


@pytest.fixture
def paper(tmp_path):
    def paper(text, **fields):
        (only,) = read(saved(tmp_path, text), fields=fields)
        return {name: only[name] for name in ("id", "title", "abstract", "keywords", "labels")}

    return paper


@pytest.mark.parametrize(
    ("text", "id_"),
    [
        (MODS, "10.5555/a"),
        (f"<modsCollection>{MODS}</modsCollection>", "10.5555/a"),
        (
            f"<searchRetrieveResponse><records><record>{MODS}</record></records></searchRetrieveResponse>",
            "10.5555/a",
        ),
        (f"<mets><dmdSec>{MODS}</dmdSec></mets>", "10.5555/a"),
        (harvest(MODS), "oai:x:0"),
        (harvest(f"<mets><dmdSec>{MODS}</dmdSec></mets>"), "oai:x:0"),
    ],
    ids=["alone", "collection", "sru", "mets", "oai", "mets in oai"],
)
def test_mods(paper, text, id_):
    assert paper(text) == {
        "id": id_,
        "title": "The tides: a primer",
        "abstract": "On water.",
        "keywords": ["ebb", "flood"],
        "labels": ["Tides -- Maine", "Wind <https://example.org/wind>"],
    }


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("subject[authority=lcsh]", ["Tides -- Maine"]),
        ("subject/topic", ["Tides", "Wind", "ebb", "flood"]),
        ("topic@valueURI", ["https://example.org/wind"]),
        ("relatedItem/titleInfo", ["Sea Letters"]),
    ],
)
def test_other_parts_of_mods_can_be_named(paper, name, labels):
    assert paper(MODS, labels=name)["labels"] == labels


@pytest.mark.parametrize(
    ("text", "id_"),
    [(JATS, "PMC42"), (f"<pmc-articleset>{JATS}</pmc-articleset>", "PMC42"), (harvest(JATS), "oai:x:0")],
    ids=["alone", "set", "oai"],
)
def test_jats(paper, text, id_):
    assert paper(text) == {
        "id": id_,
        "title": "H2O: a primer",
        "abstract": "Aim: Find h. Done.",
        "keywords": ["ebb"],
        "labels": ["Tides"],
    }


def test_an_article_that_efetch_could_not_give_is_rejected(tmp_path):
    text = f'<pmc-articleset>\n<error id="9">Not available</error>\n<article/>{JATS}</pmc-articleset>'
    records = records_of(saved(tmp_path, text))
    assert [r["line"] if r["problem"] else r["id"] for r in records] == [2, 3, "PMC42"]
    assert "Not available" in records[0]["problem"]


def test_endnote_numbers_are_local_and_come_last(tmp_path):
    record = "<record><rec-number>1</rec-number><titles><title>Tides</title></titles>{}</record>".format
    doi = "<electronic-resource-num><style>10.5555/a</style></electronic-resource-num>"
    keywords = "<keywords><keyword>ebb&#xD;flood</keyword></keywords>"
    body = record(keywords) + record(doi) + record(f"{doi}<accession-num>WOS:1</accession-num>")
    records = records_of(saved(tmp_path, f"<xml><records>{body}</records></xml>"))
    assert [(r["id"], r["local_id"]) for r in records] == [
        ("1", True),
        ("10.5555/a", False),
        ("WOS:1", False),
    ]
    assert records[0]["keywords"] == ["ebb", "flood"]


def dublin_core(titles, descriptions):
    elements = [("title", *title) for title in titles] + [("description", *text) for text in descriptions]
    inner = "".join(f'<dc:{tag} xml:lang="{language}">{text}</dc:{tag}>' for tag, language, text in elements)
    return harvest(f"<oai_dc:dc>{inner}</oai_dc:dc>")


def pubmed(title, abstracts):
    return (
        f"<PubmedArticle><PMID>1</PMID><ArticleTitle>{title}</ArticleTitle><Language>spa</Language>"
        f"<VernacularTitle>{SPANISH_TITLE}</VernacularTitle>{abstracts}</PubmedArticle>"
    )


def other_abstract(language, text):
    return f'<OtherAbstract Language="{language}"><AbstractText>{text}</AbstractText></OtherAbstract>'


def jats(abstracts):
    return (
        f'<article xml:lang="es"><front><article-meta><title-group><article-title>{SPANISH_TITLE}</article-title>'
        f'<trans-title-group xml:lang="en"><trans-title>{ENGLISH_TITLE}</trans-title></trans-title-group>'
        f"</title-group>{abstracts}</article-meta></front></article>"
    )


IN_ENGLISH = (ENGLISH_TITLE, ENGLISH)
IN_SPANISH = (SPANISH_TITLE, SPANISH)
CITATION = f"Writer, A. (2020). {ENGLISH_TITLE}. Sea Letters 3, 1-9."
TRANSLATION = f'<trans-abstract xml:lang="en"><p>{ENGLISH}</p></trans-abstract>'
LANGUAGES = {
    "tagged": (dublin_core([("en-US", ENGLISH_TITLE)], [("es", SPANISH), ("eng", ENGLISH)]), IN_ENGLISH),
    "a later title": (
        dublin_core([("es", SPANISH_TITLE), ("en", ENGLISH_TITLE)], [("en", ENGLISH)]),
        IN_ENGLISH,
    ),
    "untagged": (dublin_core([("", ENGLISH_TITLE)], [("", SPANISH), ("", ENGLISH)]), IN_ENGLISH),
    "untagged titles": (dublin_core([("", ENGLISH_TITLE), ("", SPANISH_TITLE)], [("", SPANISH)]), IN_SPANISH),
    "one language": (
        dublin_core([("", ENGLISH_TITLE), ("", "Tides")], [("", CITATION), ("", ENGLISH)]),
        IN_ENGLISH,
    ),
    "no pair": (dublin_core([("en", ENGLISH_TITLE)], [("es", SPANISH)]), (ENGLISH_TITLE, SPANISH)),
    "mods": (
        f'<mods><titleInfo type="translated" lang="eng"><title>{ENGLISH_TITLE}</title></titleInfo>'
        f"<titleInfo><title>{SPANISH_TITLE}</title></titleInfo>"
        f'<abstract lang="eng">{ENGLISH}</abstract><abstract lang="spa">{SPANISH}</abstract></mods>',
        IN_SPANISH,
    ),
    "jats": (jats(f"<abstract><p>{SPANISH}</p></abstract>{TRANSLATION}"), IN_SPANISH),
    "jats translated": (jats(TRANSLATION), IN_ENGLISH),
    "pubmed": (
        pubmed(ENGLISH_TITLE, other_abstract("spa", SPANISH) + other_abstract("eng", ENGLISH)),
        IN_ENGLISH,
    ),
    "pubmed vernacular": (pubmed(ENGLISH_TITLE, other_abstract("spa", SPANISH)), IN_SPANISH),
    "pubmed untitled": (pubmed("[Not Available].", ""), (SPANISH_TITLE, "")),
}


@pytest.mark.parametrize("case", LANGUAGES)
def test_title_and_abstract_are_in_one_language(paper, case):
    text, expected = LANGUAGES[case]
    found = paper(text)
    assert (found["title"], found["abstract"]) == expected


def test_another_language_can_be_named(paper):
    text = dublin_core([("en", ENGLISH_TITLE), ("es-ES", SPANISH_TITLE)], [("en", ENGLISH), ("spa", SPANISH)])
    found = paper(text, title="title[lang=es]", abstract="description[lang=es]")
    assert (found["title"], found["abstract"]) == IN_SPANISH


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("<DescriptorRecordSet><DescriptorRecord/></DescriptorRecordSet>", "MeSH's descriptors.*--taxonomy"),
        ('<node id="a"><isComposedBy/></node>', "DSpace controlled vocabulary"),
        ('<?xml version="1.0"?><TEI><teiHeader/></TEI>', "TEI"),
        ("<feed><entry/></feed>", "Atom"),
        ("<oai_dc:dc><dc:title>Tides</dc:title></oai_dc:dc>", "Dublin Core outside"),
        ("<shelf><book/></shelf>", "outermost element is <shelf>"),
    ],
)
def test_other_xml_is_refused_by_its_name(tmp_path, text, name):
    with pytest.raises(InputError, match=name):
        read(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("file", "id_", "title", "abstract"),
    [
        ("pone.0000217.nxml", "PMC1790863", "Quantifying Organismal", "Background: Various definitions"),
        ("EndnoteXmlImporterTestArticle.xml", "25647015", "Trends in the lifetime risk", "test abstract"),
        ("MODSImporterTestMods.xml", "text:", "At Gettysburg, or, What a Girl", ""),
    ],
)
def test_real_files(shared, file, id_, title, abstract):
    (found,) = read(shared / "formats/more" / file)
    assert found["id"].startswith(id_)
    assert found["title"].startswith(title)
    assert found["abstract"].startswith(abstract)
