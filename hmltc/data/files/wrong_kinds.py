"""Files that are given as papers or as a taxonomy and are not that, so that a refusal can say what they are."""

import re
from typing import Literal, NamedTuple

from hmltc.data.files.xml import first_names

AS_TABLE = "If it holds topics, save them as a table with the headings id, parent and name."
TAXONOMY = "a taxonomy ({}), not a file of papers. Give it as --taxonomy, or see it with: hmltc taxonomy FILE"

_HARVEST = "Harvest the repository by OAI-PMH with the prefix oai_dc"
_EXPORT = "Export the records as MARCXML, MODS, RIS or CSV"
_NO_PAPERS = "{}, not an export of papers' records."
_NO_TAXONOMY = "{}, which hmltc does not read as a taxonomy. " + AS_TABLE
_ONTOLOGY = "an OWL ontology. Give its OBO release, or convert it to OBO, as ROBOT can."
_SAVE_TABLE = "Save its table as Parquet or CSV"


class _FileKind(NamedTuple):
    """What such a file is, as the end of a sentence. None where it is read, or where the pattern proves nothing."""

    pattern: str
    as_papers: str | None
    as_taxonomy: str | None


def _either(pattern: str, message: str) -> _FileKind:
    return _FileKind(pattern, message, message)


def _unread(pattern: str, name: str, advice: str) -> _FileKind:
    """It may well hold papers, in another form."""
    return _FileKind(pattern, f"{name}, which hmltc does not read. {advice}.", _NO_TAXONOMY.format(name))


def _no_records(pattern: str, name: str, as_taxonomy: str | None = None) -> _FileKind:
    return _FileKind(pattern, _NO_PAPERS.format(name), as_taxonomy or _NO_TAXONOMY.format(name))


def _taxonomy(pattern: str, name: str, as_taxonomy: str | None = None) -> _FileKind:
    return _FileKind(pattern, TAXONOMY.format(name), as_taxonomy)


def _papers(pattern: str, name: str) -> _FileKind:
    return _FileKind(pattern, None, f"a file of papers ({name}), not a taxonomy.")


# Each pattern is searched for in the start of the file. Binary data is given as Windows-1252.
_BY_START = (
    _FileKind(r"\A\s*%PDF-", None, _NO_TAXONOMY.format("a PDF")),
    _either(
        r"\A..\x11.{0,3}\x1a",
        "an old Excel or Word file (xls, doc), or a locked one. Save it as xlsx or CSV.",
    ),
    _no_records(r"\A(.PNG\n|ÿØÿ|GIF8[79]a|II\*\0|MM\0\*)", "an image"),
    _unread(
        r"\ASQLite format 3",
        "a SQLite database, as Zotero and EndNote keep",
        "Export its papers as RIS or CSV",
    ),
    _unread(r"\A\0\x01\0\0Standard (Jet|ACE) DB", "an Access database", "Export its papers as xlsx or CSV"),
    _either(r"\A(7z¼¯|Rar!\x1a|(?s:.{240,257})ustar[ \0])", "an archive (tar, 7z or rar). Unpack it first."),
    _either(
        r'\A(\x04"M\x18|\]\0\0|\x1f[\x9d\ufffd])', "compressed with LZ4, LZMA or compress. Unpack it first."
    ),
    _unread(r"\A(ARROW1\0|FEA1\0)", "an Arrow or Feather file", _SAVE_TABLE),
    _unread(r"\AObj\x01", "an Avro file", _SAVE_TABLE),
    _unread(r"\AORC[\0-\x1f]", "an ORC file", _SAVE_TABLE),
    _unread(r"\A.HDF\n", "an HDF5 file", _SAVE_TABLE),
    _unread(r"\A€[\x02-\x05]", "a Python pickle", _SAVE_TABLE),
    _unread(r"\A(RD[XA]\d\n|X\n\0\0\0[\x02\x03])", "R's data (RData or rds)", _SAVE_TABLE),
    _unread(r"\A(\$FL[23]@|<stata_dta>)", "an SPSS or Stata file", _SAVE_TABLE),
    _FileKind(
        r"\A(?:[^\0]*+\0){4}",
        "binary data of no known format. If it is text, name its encoding with --encoding.",
        None,
    ),
    _either(
        r"\Aversion https://git-lfs", "a Git LFS pointer, not the data. Fetch the file with: git lfs pull"
    ),
    _unread(r"\A\{\\rtf", "an RTF document", "Export the records again as RIS, or as plain text with tags"),
    _no_records(
        r"(?i)\A\s*+(<\?xml[^>]*>\s*+)?<(!doctype html|html\b)",
        "a web page",
        "a web page. Download the vocabulary's file itself, not the page that shows it.",
    ),
    _no_records(r"\A(?:\s*+(?:%|\\\w).*\n)*?\s*+\\documentclass\b", "a LaTeX document"),
    _either(r"\A\s*+```\w*\n\s*+[\[{]", "JSON inside a Markdown code fence. Remove the lines of backticks."),
    _either(
        r'\A(\s*+(//|#|/\*).*\n)++[\s\[]*+\{\s*+"',
        "JSON after a comment, which JSON does not allow. Remove it.",
    ),
    _taxonomy(r"\A\s*+(?:#.*\n\s*+)*+(?:@prefix|@base|PREFIX |BASE <)", "RDF"),
    _taxonomy(r"\A\s*+<[a-z]+:[^\s>]+> +<[a-z]+:", "RDF"),
    _taxonomy(r'(?s)\A\s*+(?:<|[\[{\s]*+"@).*skos/core#', "SKOS"),
    _taxonomy(r"\A\s*+<[a-z]+:[^\s>]+>\t", "an Annif vocabulary"),
    _taxonomy(r"\A\s*+format-version: |(?m:^\[Term\]\nid: )", "OBO"),
    _taxonomy(r"\A\s*+(?:#.*\n\s*+)*+[\w-]+:[^:\n]+:[\w,-]+:[01]\n", "EPrints' subjects"),
    _taxonomy(
        r"\A\s*+\*NEWRECORD\n",
        "MeSH in ASCII",
        "MeSH in its ASCII form. Give MeSH's descriptor XML, such as desc2025.xml.",
    ),
    _no_records(r"\A(Prefix|Ontology)(\(|: *\S*:? *<)", "an OWL ontology", _ONTOLOGY),
    _FileKind(r'\A\{\s*"graphs"\s*:', None, "an ontology as OBO Graphs JSON. Give its OBO release."),
    _either(r"\A\s*+=LDR ", "MARC in MarcEdit's mnemonic form (mrk). Compile it to binary MARC or MARCXML."),
    _either(
        r"\A\d{9} (FMT|LDR)   L ", "MARC in Aleph's sequential form. Export it as binary MARC or MARCXML."
    ),
    _either(
        r'\A[\s\[]*+\{\s*+"leader"\s*+:',
        "MARC in JSON. Convert it to binary MARC or MARCXML, as pymarc and MarcEdit can.",
    ),
    _FileKind(r"\A\{.*\}[ \t]*\n\s*\{", None, f"JSON Lines, as papers come, and not a taxonomy. {AS_TABLE}"),
    _papers(r"(?m)^TY {1,2}- [A-Z]+ *$", "RIS"),
    _papers(r"(?m)^PMID- \d", "MEDLINE"),
    _papers(r"\AFN .*\nVR \d|\APT\tAU\t", "Web of Science"),
    _papers(r"(?m)^@\w+ *\{[^\n,]*,\s*\w+\s*=", "BibTeX"),
    _unread(
        r"(?m)\A(?:.*\n){0,5}RT [A-Z][\w ,]+\n[A-Z][A-Z\d] ",
        "RefWorks' tagged text",
        "Export it again as RIS",
    ),
    _unread(
        r"\AScopus\s*+EXPORT DATE:", "Scopus's plain text export", "Export it again as CSV, RIS or BibTeX"
    ),
    _unread(
        r"(?s)\A\s*+1[.:] .{0,8000}?\bPMID: \d",
        "PubMed's summary or abstract text",
        "Save it again in the format PubMed",
    ),
    _unread(r"\A\s*+(---\n)?(references:\n\s*)?- +\w+:\s", "YAML", "Convert it to JSON"),
    _FileKind(
        r"\A(?:#.*\n|---\n)*(?:[ -]*[a-z_]\w*:(?: .*)?\n){3}",
        None,
        _NO_TAXONOMY.format("YAML, or other lines of key: value"),
    ),
    _unread(
        r"(?i)\A\s*+((-- |/\*|SET |BEGIN|PRAGMA ).*\n\s*+)*+(CREATE TABLE|INSERT INTO|DROP TABLE) ",
        "an SQL dump",
        "Export the table as CSV",
    ),
)

# Each pattern is matched against the names of the first elements, joined by spaces.
_BY_ELEMENTS = (
    _taxonomy(r"Descriptor(RecordSet|Record)", "MeSH's descriptors"),
    _no_records(
        r"(Qualifier|Supplemental)RecordSet",
        "MeSH's qualifiers or supplementary concepts",
        "MeSH's qualifiers or supplementary concepts. Give its descriptors.",
    ),
    _taxonomy(r"node (isComposedBy|hasNote)", "a DSpace controlled vocabulary"),
    _taxonomy(r"subjects subject", "EPrints' subjects"),
    _no_records(
        r"mads(Collection)?",
        "MADS authority records",
        "MADS authority records. Give them as MARC authority records, or as SKOS.",
    ),
    _no_records(r"Ontology|RDF Ontology", "an OWL ontology", _ONTOLOGY),
    _no_records(r"ClaML|Zthes|vdex|opml", "a vocabulary in an XML of its own"),
    _papers(r"PubmedArticleSet|OAI-PMH|mods(Collection)?|article|pmc-articleset|eprints", "XML"),
    _unread(
        r"RDF( \S+)* (Article|Book|BookSection|Thesis|Journal)",
        "bibliographic RDF, such as Zotero's",
        "Export the library as RIS or CSL JSON",
    ),
    _unread(r"RDF", "RDF/XML", f"If it is a taxonomy, give it as --taxonomy. {_EXPORT}"),
    _unread(r"(TEI|teiCorpus)(\.2)?", "TEI, as GROBID writes it", f"Give the PDF itself. Or: {_EXPORT}"),
    _unread(
        r"art (\S+ )*fm", "BioMed Central's former XML", "Fetch the article from PubMed Central, as JATS"
    ),
    _unread(
        r"doi_batch|doi_records|crossref(_result)?",
        "Crossref's XML",
        "Fetch the works as JSON from Crossref's REST API",
    ),
    _unread(r"resource( \S+)* creators", "DataCite's XML", "Fetch the records as DataCite JSON"),
    _unread(r"ONIX[Mm]essage", "ONIX", "Convert it to MARC, as MarcEdit can"),
    _unread(r"ead", "an EAD finding aid", _EXPORT),
    _unread(r"eprints", "EPrints' XML", _HARVEST),
    _unread(r"dublin_core|dim", "a DSpace item's metadata", "Use DSpace's metadata export (CSV)"),
    _unread(r"(\S+ )?(dc|qualifieddc)", "Dublin Core outside an OAI-PMH response", _HARVEST),
    _unread(r"mets", "METS with no MODS record at its start", _HARVEST),
    _unread(r"feed|rss", "an Atom or RSS feed, as from arXiv's search", _HARVEST),
    _unread(
        r"e(Search|Summary|Link)Result",
        "a search result or summary from NCBI",
        "Fetch the records with efetch, as XML",
    ),
    _either(r"eFetchResult", "an error from NCBI's efetch. Fetch the records again."),
    _unread(r"ArticleSet", "a publisher's submission to PubMed", "Fetch the records from PubMed with efetch"),
    _unread(r"book(-part-wrapper)? (book|collection|processing)-meta", "a book in BITS", _EXPORT),
    _unread(r"XML RECORDS", "XML from EndNote 7 or earlier", "Export the library as RIS"),
    _unread(r"dblp", "dblp's XML", "Export the records as BibTeX or RIS"),
    _unread(r"Sources Source", "a Word bibliography", "Convert it to BibTeX, as JabRef can"),
    _either(r"Workbook", "an Excel 2003 XML spreadsheet. Save it as xlsx or CSV."),
    _unread(
        r"(searchRetrieve|explain)Response",
        "an SRU response with no MARCXML or MODS record",
        "Ask for recordSchema=marcxml",
    ),
    _no_records(r"svg", "an image"),
    _no_records(r"urlset|sitemapindex", "a sitemap"),
    _FileKind(
        r"\S*",
        "XML of a kind that hmltc does not read (its outermost element is <{root}>). "
        f"It reads PubMed, JATS, MARCXML, MODS, EndNote XML and OAI-PMH. {_EXPORT}.",
        "XML whose outermost element is <{root}>: not a SKOS vocabulary, MeSH's descriptors, a DSpace "
        f"vocabulary, EPrints' subjects or MARC authority records. {AS_TABLE}",
    ),
)

_XML_START = re.compile(r"\s*(?:<[?!]|<[^\W\d][\w.:-]*(?:\s+[\w.:-]+\s*=|\s*/>|\s*>\s*<[\w.:/-]+[\s>/]))")


def is_xml(head: str) -> bool:
    """A table or a text may start with markup too, as in `<i>Io</i> is warm`."""
    return bool(_XML_START.match(head))


def wrong_kind(head: str, given_as: Literal["papers", "taxonomy"]) -> str | None:
    """What a file that starts like this is, as the end of a sentence. None if it may be a table or a list."""

    def messages(kinds: tuple[_FileKind, ...]) -> list[tuple[str, str]]:
        found = (
            (kind.pattern, kind.as_papers if given_as == "papers" else kind.as_taxonomy) for kind in kinds
        )
        return [(pattern, message) for pattern, message in found if message]

    for pattern, message in messages(_BY_START):
        if re.search(pattern, head):
            return message
    if not is_xml(head):
        return None
    names = first_names(head)[:40] or [""]
    start = " ".join(names) + " "
    fitting = (message for pattern, message in messages(_BY_ELEMENTS) if re.match(f"(?:{pattern}) ", start))
    return next(fitting).replace("{root}", names[0][:60])
