"""PubMed's XML."""

from collections.abc import Iterator
from dataclasses import replace

from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.metadata import inverted_name, with_identifier
from hmltc.data.readers.base import Source
from hmltc.data.readers.elements import (
    element_entry,
    language_notes,
    language_of,
    text_of,
    values_of,
    wrong_root,
)
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.translations import TaggedText, choose_texts

_RECORDS = ("PubmedArticle", "PubmedBookArticle", "MedlineCitation", "BookDocument")
_ROOTS = ("PubmedArticleSet", "PubmedBookArticleSet", "MedlineCitationSet", "BookDocumentSet")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
_NO_TITLE = ("", "[not available]", "[in process citation]")
_ENGLISH = "eng"
_WITH_MACHINE_MADE = "+machine"
_AUTOMATED_NOTE = (
    "have MeSH headings that NLM's software assigned unchecked, which are not taken as labels. "
    "To take them, add --field 'labels={}'"
)


def _entries(source: Source) -> Iterator[Entry]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in _ROOTS + _RECORDS:
            raise wrong_root(source, path[0], "PubMed's XML")
        return path[-1] in _RECORDS or (path[-1] == "PMID" and path[-2] in _DELETIONS)

    for line, record in read_elements(source.file, wanted, source.options.encoding):
        if record.tag == "PMID":
            yield _tombstone(line, text_of(record))
        else:
            yield _article(source, line, record)


def _tombstone(line: int, pmid: str) -> Entry:
    return Entry(line, lambda name: [pmid] if name == "PMID" else [], lambda: ["PMID"], deleted=True)


def _article(source: Source, line: int, record: Element) -> Entry:
    # Comments and corrections cite other PMIDs, which must never stand in for the record's own.
    for citing in list(record.iter("CommentsCorrectionsList")):
        citing.clear()
    labels = source.options.fields.get("labels", "DescriptorName")
    notes: tuple[str, ...] = ()
    if labels and not labels.endswith(_WITH_MACHINE_MADE) and _drop_automated_headings(record):
        notes += (_AUTOMATED_NOTE.format(labels + _WITH_MACHINE_MADE),)
    chosen = {}
    if next(record.iter("VernacularTitle", "OtherAbstract"), None) is not None:
        choice = choose_texts(_titles(record), _abstracts(record))
        chosen = {
            "ArticleTitle": _among(choice.titles, record, "ArticleTitle"),
            "Abstract/AbstractText": _among(choice.abstracts, record, "Abstract/AbstractText"),
            "OtherAbstract/AbstractText": _among(choice.abstracts, record, "OtherAbstract/AbstractText"),
        }
        notes += language_notes(source, choice, "VernacularTitle", "OtherAbstract[lang=es]/AbstractText")
    entry = element_entry(source, line, record, chosen=chosen, render=_render, notes=notes)
    return replace(entry, values=lambda name: entry.values(name.removesuffix(_WITH_MACHINE_MADE)))


def _drop_automated_headings(record: Element) -> bool:
    """Whether there were any. "Curated" headings were proposed by a machine too, but a person has checked them."""
    citation = next(record.iter("MedlineCitation"), None)
    if citation is None or citation.get("IndexingMethod") != "Automated":
        return False
    headings = citation.findall("MeshHeadingList")
    for each in headings:
        citation.remove(each)
    return bool(headings)


def _titles(record: Element) -> list[TaggedText]:
    """`ArticleTitle` is always in English, and `VernacularTitle` is in the article's own language."""
    english = values_of(record, "ArticleTitle")
    titles = [
        TaggedText(_ENGLISH, title) for title in english if title.lower().strip(" .\n") not in _NO_TITLE
    ]
    languages = [code for code in values_of(record, "Language") if code != _ENGLISH] or [""]
    for title in values_of(record, "VernacularTitle"):
        titles += [TaggedText(language, title) for language in languages]
    return titles


def _abstracts(record: Element) -> list[TaggedText]:
    return [
        TaggedText(language_of(abstract) or _ENGLISH, _render(section))
        for abstract in record.iter("Abstract", "OtherAbstract")
        for section in abstract.iterchildren("AbstractText")
    ]


def _among(chosen: list[str], record: Element, name: str) -> list[str]:
    return [text for text in values_of(record, name, _render) if text in chosen]


def _render(element: Element) -> str:
    """A section of a structured abstract has its heading in an attribute."""
    if element.tag in ("Abstract", "OtherAbstract"):
        return " ".join(map(_render, element))
    if element.tag == "Author":
        name = inverted_name(element.findtext("LastName"), element.findtext("ForeName"))
        name = name or " ".join(values_of(element, "CollectiveName"))
        return with_identifier(name, map(text_of, element.iterchildren("Identifier")))
    heading = element.get("Label", "") if element.tag == "AbstractText" else ""
    return text_of(element) if heading in ("", "UNLABELLED") else f"{heading}: {text_of(element)}"


def _recognises(head: str) -> bool:
    return any(name in _ROOTS + _RECORDS for name in first_names(head)[:1])


PUBMED = EntryReader(
    _entries,
    {
        "id": ("PMID",),
        "title": ("ArticleTitle", "VernacularTitle", "BookTitle"),
        "abstract": ("Abstract/AbstractText", "OtherAbstract/AbstractText"),
        "keywords": ("Keyword",),
        "labels": ("DescriptorName",),
        "authors": ("AuthorList/Author",),
        "venue": ("Journal/Title", "CollectionTitle"),
        "publisher": ("PublisherName",),
        "year": ("PubDate/Year", "PubDate/MedlineDate", "ArticleDate/Year"),
    },
).format(_recognises)
