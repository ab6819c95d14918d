"""XML that is given as papers but is not read, so that a refusal can name it."""

import re

from hmltc.data.files.xml import first_names

TAXONOMY = "a taxonomy ({}), not a file of papers. Give it as --taxonomy, or see it with: hmltc taxonomy FILE"

_UNREAD = "{}, which hmltc does not read. {}."
_NO_PAPERS = "{}, not an export of papers' records."
_HARVEST = "Harvest the repository by OAI-PMH with the prefix oai_dc"
_EXPORT = "Export the records as MARCXML, MODS, RIS or CSV"

# A pattern for the first elements' names, joined by spaces, and what such a file is.
_KINDS = (
    (r"Descriptor(RecordSet|Record)", TAXONOMY.format("MeSH's descriptors")),
    (r"(Qualifier|Supplemental)RecordSet", _NO_PAPERS.format("MeSH's qualifiers or supplementary concepts")),
    (r"node (isComposedBy|hasNote)", TAXONOMY.format("a DSpace controlled vocabulary")),
    (r"subjects subject", TAXONOMY.format("EPrints' subjects")),
    (r"mads(Collection)?", _NO_PAPERS.format("MADS authority records")),
    (r"Ontology|RDF Ontology", _NO_PAPERS.format("an OWL ontology")),
    (
        r"RDF( \S+)* (Article|Book|BookSection|Thesis|Journal)",
        _UNREAD.format("bibliographic RDF, such as Zotero's", "Export the library as RIS or CSL JSON"),
    ),
    (r"RDF", _UNREAD.format("RDF/XML", f"If it is a taxonomy, give it as --taxonomy. {_EXPORT}")),
    (r"(TEI|teiCorpus)(\.2)?", _UNREAD.format("TEI, as GROBID writes it", _EXPORT)),
    (
        r"doi_batch|doi_records|crossref(_result)?",
        _UNREAD.format("Crossref's XML", "Fetch the works as JSON from Crossref's REST API"),
    ),
    (r"resource( \S+)* creators", _UNREAD.format("DataCite's XML", "Fetch the records as DataCite JSON")),
    (r"ONIX[Mm]essage", _UNREAD.format("ONIX", "Convert it to MARC, as MarcEdit can")),
    (r"ead", _UNREAD.format("an EAD finding aid", _EXPORT)),
    (r"eprints", _UNREAD.format("EPrints' XML", _HARVEST)),
    (r"dublin_core|dim", _UNREAD.format("a DSpace item's metadata", "Use DSpace's metadata export (CSV)")),
    (r"(\S+ )?(dc|qualifieddc)", _UNREAD.format("Dublin Core outside an OAI-PMH response", _HARVEST)),
    (r"mets", _UNREAD.format("METS with no MODS record at its start", _HARVEST)),
    (r"feed|rss", _UNREAD.format("an Atom or RSS feed, as from arXiv's search", _HARVEST)),
    (
        r"e(Search|Summary|Link)Result",
        _UNREAD.format("a search result or summary from NCBI", "Fetch the records with efetch, as XML"),
    ),
    (r"eFetchResult", "an error from NCBI's efetch. Fetch the records again."),
    (
        r"ArticleSet",
        _UNREAD.format("a publisher's submission to PubMed", "Fetch the records from PubMed with efetch"),
    ),
    (r"book(-part-wrapper)? (book|collection|processing)-meta", _UNREAD.format("a book in BITS", _EXPORT)),
    (r"XML RECORDS", _UNREAD.format("XML from EndNote 7 or earlier", "Export the library as RIS")),
    (r"dblp", _UNREAD.format("dblp's XML", "Export the records as BibTeX or RIS")),
    (r"Sources Source", _UNREAD.format("a Word bibliography", "Convert it to BibTeX, as JabRef can")),
    (r"Workbook", _UNREAD.format("an Excel 2003 XML spreadsheet", "Save it as xlsx or CSV")),
    (
        r"(searchRetrieve|explain)Response",
        _UNREAD.format("an SRU response with no MARCXML or MODS record", "Ask for recordSchema=marcxml"),
    ),
    (r"svg", _NO_PAPERS.format("an image")),
    (r"urlset|sitemapindex", _NO_PAPERS.format("a sitemap")),
)
_XML_START = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|[^\W\d][\w:.-]*(\s+[\w:.-]+\s*=|\s*/?>))")


def what_xml(head: str) -> str | None:
    """What XML that starts like this is, as the end of a sentence. None if it is not XML."""
    names = first_names(head)
    if not _XML_START.match(head) or not re.search(r"</|/>|<\?xml|<!DOCTYPE", head):
        return None
    start = " ".join(names[:40]) + " "
    for pattern, kind in _KINDS:
        if re.match(f"(?:{pattern}) ", start):
            return kind
    root = f" (its outermost element is <{names[0][:60]}>)" if names else ""
    return (
        f"XML of a kind that hmltc does not read{root}. "
        f"It reads PubMed, JATS, MARCXML, MODS, EndNote XML and OAI-PMH. {_EXPORT}."
    )
