"""Files that are given as a taxonomy and are none, so that a refusal can say what they are."""

import re
from collections.abc import Sequence

from hmltc.data.files.xml import first_names

_PAPERS = "a file of papers ({}), not a taxonomy."
AS_TABLE = "If it holds topics, save them as a table with the headings id, parent and name."
_NOT_READ = "{}, which hmltc does not read as a taxonomy. " + AS_TABLE
_ONTOLOGY = "an OWL ontology. Give its OBO release, or convert it to OBO, as ROBOT can."

# A pattern for the start of the text, and what such a file is.
_TEXTS = (
    (r"\A%PDF-", _NOT_READ.format("a PDF")),
    (r"\A..\x11.{0,3}\x1a", "an old Excel or Word file (xls, doc). Save it as xlsx or CSV."),
    (r"\A\{\\rtf", _NOT_READ.format("an RTF document")),
    (r"\Aversion https://git-lfs", "a Git LFS pointer, not the data. Fetch the file with: git lfs pull"),
    (r"\A\*NEWRECORD", "MeSH in its ASCII form. Give MeSH's descriptor XML, such as desc2025.xml."),
    (r"\A=LDR ", "MARC in MarcEdit's mnemonic form. Compile it to binary MARC or MARCXML."),
    (r"\A(Prefix|Ontology)(\(|: *\S*:? *<)", _ONTOLOGY),
    (r'\A\{\s*"graphs"\s*:', "an ontology as OBO Graphs JSON. Give its OBO release."),
    (r"\A\{.*\}[ \t]*\n\s*\{", "JSON Lines, as papers come, and not a taxonomy. " + AS_TABLE),
    (r"(?m)^TY {1,2}- [A-Z]+ *$", _PAPERS.format("RIS")),
    (r"(?m)^PMID- \d", _PAPERS.format("MEDLINE")),
    (r"\AFN .*\nVR \d|\APT\tAU\t", _PAPERS.format("Web of Science")),
    (r"(?m)^@\w+ *\{[^\n,]*,\s*\w+\s*=", _PAPERS.format("BibTeX")),
    (r"(?m)^\\documentclass\b", _NOT_READ.format("a LaTeX document")),
    (r"(?im)^(CREATE TABLE|INSERT INTO) \S+ *(\(|VALUES)", _NOT_READ.format("an SQL dump")),
    (
        r"\A(?:#.*\n|---\n)*(?:[ -]*[a-z_]\w*:(?: .*)?\n){3}",
        _NOT_READ.format("YAML, or other lines of key: value"),
    ),
)
# A pattern for the outermost element, and what such a file is.
_XML_ROOTS = (
    (r"(?i:html)", "a web page. Download the vocabulary's file itself, not the page that shows it."),
    (r"Ontology", _ONTOLOGY),
    (
        r"(Qualifier|Supplemental)RecordSet",
        "MeSH's qualifiers or supplementary concepts. Give its descriptors.",
    ),
    (r"mads(Collection)?", "MADS authority records. Give them as MARC authority records, or as SKOS."),
    (r"ClaML|Zthes|vdex|opml", _NOT_READ.format("a vocabulary in an XML of its own")),
    (r"PubmedArticleSet|OAI-PMH|mods(Collection)?|article|pmc-articleset|eprints", _PAPERS.format("XML")),
)
_XML_START = re.compile(r"<[?!]|<[\w.:-]+(?:\s+[\w.:-]+\s*=|\s*>\s*<[\w.:-]+[\s>/])")
_NOT_A_NAME = re.compile(
    r"\A(?:[a-z_][\w-]*: |[A-Z][A-Z0-9]{1,3} +- |\[\w+\]\Z|[-*] |\.\.?\Z)"  # key and value, tag, section, bullet
    r"|[{}:]\Z|\$[({]|\w ?= ?\S|</\w|\w\(\)|[\0-\x08]"  # code and markup
    r"|(?:\S++\s++){30}"  # prose
)
_MAX_SHARE_OF_OTHER_LINES = 0.2


def is_xml(head: str) -> bool:
    return bool(_XML_START.match(head))


def other_kind(head: str) -> str | None:
    """What a file that starts like this is, as the end of a sentence. None if it may be a table or list."""
    if not is_xml(head):
        return next((kind for pattern, kind in _TEXTS if re.search(pattern, head)), None)
    root = next(iter(first_names(head)), "")
    for pattern, kind in _XML_ROOTS:
        if re.fullmatch(pattern, root):
            return kind
    return (
        f"XML whose outermost element is <{root[:60]}>: not a SKOS vocabulary, MeSH's descriptors, a DSpace "
        f"vocabulary, EPrints' subjects or MARC authority records. {AS_TABLE}"
    )


def are_names(texts: Sequence[str]) -> bool:
    """Whether these could be the names of topics. Any text at all could be taken for a list of them."""
    others = sum(bool(_NOT_A_NAME.search(text[:400])) for text in texts)
    return others <= _MAX_SHARE_OF_OTHER_LINES * len(texts)
