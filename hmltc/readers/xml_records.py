"""PubMed's XML, MARCXML and OAI-PMH responses."""

import re
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

from hmltc.errors import InputError
from hmltc.files.xml import first_names, read_elements
from hmltc.readers.base import Source, rejected
from hmltc.readers.entries import Entry, Layout, Record, split_list

_BLOCKS = frozenset(("p", "br", "div", "li", "sec", "title"))
_PUBMED_RECORDS = ("PubmedArticle", "PubmedBookArticle", "MedlineCitation", "BookDocument")
_PUBMED_ROOTS = ("PubmedArticleSet", "PubmedBookArticleSet", "MedlineCitationSet", "BookDocumentSet")
_PUBMED_DELETIONS = ("DeleteCitation", "DeleteDocument")
_MARC_PARTS = ("leader", "controlfield", "datafield")
_MARC_NAME = re.compile(r"(\d{3})\$?([a-z0-9]*)")
_OAI_METADATA = ("dc", "qualifieddc", "arXiv", "arXivRaw", "arXivOld")
_ARXIV = "oai:arXiv.org:"


def _text(element: Element) -> str:
    inner = "".join(
        (f" {_text(child)} " if child.tag in _BLOCKS else _text(child)) + (child.tail or "")
        for child in element
    )
    heading = element.get("Label", "") if element.tag == "AbstractText" else ""
    return ("" if heading in ("", "UNLABELLED") else f"{heading}: ") + (element.text or "") + inner


def _values(record: Element, name: str) -> list[str]:
    """A name is an element, `parent/element` or `element@attribute`. Prefixes are ignored."""
    path, _, attribute = name.partition("@")
    first, *steps = (step.rpartition(":")[2] for step in path.split("/"))
    found = list(record.iter(first))
    for step in steps:
        found = [child for parent in found for child in parent if child.tag == step]
    return [element.get(attribute, "") if attribute else _text(element) for element in found]


def _entry(line: int, record: Element) -> Entry:
    return Entry(line, partial(_values, record), lambda: (element.tag for element in record.iter()))


def _tombstone(line: int, name: str, id_: str) -> Entry:
    return Entry(line, lambda asked: [id_] if asked == name else [], lambda: [name], deleted=True)


def _wrong_root(source: Source, root: str, kind: str) -> InputError:
    return InputError(f"{source.file} is not {kind}: its outermost element is <{root}>.")


def _pubmed(source: Source) -> Iterator[Entry]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in _PUBMED_ROOTS + _PUBMED_RECORDS:
            raise _wrong_root(source, path[0], "PubMed's XML")
        return path[-1] in _PUBMED_RECORDS or (path[-1] == "PMID" and path[-2] in _PUBMED_DELETIONS)

    for line, record in read_elements(source.file, wanted, source.options.encoding):
        if record.tag == "PMID":
            yield _tombstone(line, "PMID", _text(record))
        else:
            yield _pubmed_entry(line, record)


def _pubmed_entry(line: int, record: Element) -> Entry:
    """Comments and corrections cite other PMIDs, which must never stand in for the record's own."""
    for citing in list(record.iter("CommentsCorrectionsList")):
        citing.clear()
    return _entry(line, record)


def _marc_values(record: Element, name: str) -> list[str]:
    """`650$a` gives each such subfield. Several codes, or none, give each field's subfields joined."""
    if not (parsed := _MARC_NAME.fullmatch(name)):
        return []
    tag, codes = parsed.groups()
    values = [_text(field) for field in record.iter("controlfield") if field.get("tag") == tag]
    for field in record.iter("datafield"):
        if field.get("tag") == tag:
            kept = set(codes or "abcdefghijklmnopqrstuvwxyz")
            parts = [_text(part).strip() for part in field if part.get("code") in kept]
            values += parts if len(codes) == 1 else [" ".join(parts)]
    return values


def _marc_entry(line: int, record: Element) -> Entry:
    deleted = record.findtext(".//leader", "")[5:6] == "d"
    return Entry(line, partial(_marc_values, record), lambda: _values(record, "datafield@tag"), deleted)


def _is_marc(record: Element) -> bool:
    return any(element.tag in _MARC_PARTS for element in record.iter())


def _marc(source: Source) -> Iterator[Entry | Record]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in ("collection", "record", "searchRetrieveResponse"):
            raise _wrong_root(source, path[0], "MARCXML")
        return path[-1] == "record"

    for line, record in read_elements(source.file, wanted, source.options.encoding):
        yield (
            _marc_entry(line, record) if _is_marc(record) else rejected(line, "no MARC field", _text(record))
        )


def _oai(source: Source) -> Iterator[Entry | Record]:
    def wanted(path: list[str]) -> bool:
        if path[0] != "OAI-PMH":
            raise _wrong_root(source, path[0], "an OAI-PMH response")
        if len(path) == 2 and path[1] in ("Identify", "ListIdentifiers", "ListMetadataFormats", "ListSets"):
            raise InputError(
                f"{source.file} answers {path[1]}, which has no papers. Harvest with ListRecords."
            )
        return path[-1] == "record" or path[1:] == ["error"]

    for line, element in read_elements(source.file, wanted, source.options.encoding):
        if element.tag == "record":
            yield _oai_entry(line, element, mapped=bool(source.options.fields.keys() & {"title", "abstract"}))
        elif (code := element.get("code")) != "noRecordsMatch":
            said = " ".join(_text(element).split())[:200]
            raise InputError(
                f"{source.file}, line {line}: the repository answered {code} ({said}). Harvest again."
            )


def _oai_entry(line: int, record: Element, mapped: bool) -> Entry | Record:
    """A tombstone has only its header, so that is where every id comes from."""
    identifier = record.findtext("header/identifier", "").strip()
    ids = {"header": [identifier.removeprefix(_ARXIV)], "header/identifier": [identifier]}
    if "deleted" in _values(record, "header@status"):
        return Entry(line, lambda name: ids.get(name, []), ids.keys, deleted=True)
    content = record.find("metadata/*")
    if content is None:
        return rejected(line, "the record has no metadata", identifier)
    if not (marc := _is_marc(content)) and content.tag not in _OAI_METADATA and not mapped:
        return rejected(line, f"its metadata is <{content.tag}>. Harvest with the prefix oai_dc", identifier)
    inner = _marc_entry(line, content) if marc else _entry(line, content)
    own = ids | {"setSpec": _values(record, "header/setSpec")}
    return Entry(line, lambda name: own.get(name) or inner.values(name), inner.names, inner.deleted)


def _shape(field: str, name: str, values: list[str]) -> list[str]:
    if name == "categories":
        return " ".join(values).split()
    if name.startswith("245"):
        return [
            value.rstrip(" /:;=") for value in values
        ]  # ISBD's marks lead to subfields that are left out.
    if name == "description" and field == "abstract":
        return sorted(filter(_may_be_abstract, values), key=len)[-1:]
    return split_list(values) if name == "subject" and field == "keywords" else values


def _may_be_abstract(description: str) -> bool:
    """Repositories also put departments, degrees and page counts there."""
    return not description.startswith("Comment:") and (len(description) >= 60 or description[-1] in ".?!。")


def _recognises_marc(head: str) -> bool:
    names = first_names(head)
    return any(name in _MARC_PARTS for name in names[:12]) or (names == ["collection"] and "MARC21" in head)


PUBMED = Layout(
    _pubmed,
    {
        "id": ("PMID",),
        "title": ("ArticleTitle", "VernacularTitle", "BookTitle"),
        "abstract": ("Abstract/AbstractText", "OtherAbstract/AbstractText"),
        "keywords": ("Keyword",),
        "labels": ("DescriptorName",),
    },
).format(lambda head: any(name in _PUBMED_ROOTS + _PUBMED_RECORDS for name in first_names(head)[:1]))
OAI_PMH = Layout(
    _oai,
    {
        "id": ("header",),
        "title": ("title", "245$abnp"),
        "abstract": ("abstract", "description", "520$ab"),
        "keywords": ("subject", "653$a"),
        "labels": ("categories", "650$a"),
    },
    _shape,
).format(lambda head: first_names(head)[:1] == ["OAI-PMH"])
MARCXML = Layout(
    _marc,
    {
        "id": ("001", "035$a"),
        "title": ("245$abnp",),
        "abstract": ("520$ab",),
        "keywords": ("653$a",),
        "labels": ("650$a",),
    },
    _shape,
).format(_recognises_marc)
