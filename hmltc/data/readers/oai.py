"""OAI-PMH responses, which carry Dublin Core, arXiv's formats, MARCXML, MODS or JATS."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from itertools import chain

from hmltc.core.errors import InputError
from hmltc.data.files.marc import from_marcxml, holds_marc
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.metadata import class_number, inverted_name, journal_in, parse_classes, split_names
from hmltc.data.paper_fields import FIELDS
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.elements import (
    element_entry,
    language_notes,
    tagged_text,
    text_of,
    values_of,
    wrong_root,
)
from hmltc.data.readers.entries import Entry, EntryReader, split_list
from hmltc.data.readers.jats import JATS_READER, jats_entry
from hmltc.data.readers.marc import MARCXML_READER, marc_entry, refuse_authorities
from hmltc.data.readers.mods import MODS_READER, mods_entry
from hmltc.data.readers.translations import TaggedText, choose_texts

Names = Mapping[str, tuple[str, ...]]

_DUBLIN_CORE = ("dc", "qualifieddc", "arXiv", "arXivRaw", "arXivOld")  # arXiv's use the same names
_DUBLIN_CORE_NAMES: Names = {
    "title": ("title",),
    "abstract": ("abstract", "description"),
    "keywords": ("subject",),
    "labels": ("categories",),
    "authors": ("creator", "authors/author", "authors"),
    "venue": ("journal-ref", "isPartOf", "source"),
    "publisher": ("publisher",),
    "year": ("issued", "date", "created"),
    "classes": ("subject", "msc-class", "acm-class"),
}
_ALL_NAMES = (_DUBLIN_CORE_NAMES, MARCXML_READER.names, MODS_READER.names, JATS_READER.names)
_NAMES: Names = {
    field: tuple(dict.fromkeys(name for names in _ALL_NAMES for name in names.get(field, ())))
    for field in FIELDS
    if field != "id"
}
_EVERY_NAME = frozenset(chain(*_NAMES.values()))
_NO_PAPERS = ("Identify", "ListIdentifiers", "ListMetadataFormats", "ListSets")
_PARTS_NOTE = (
    "hold several MODS records, of which the first is read. To read them all, save each METS as a file."
)
_TOMBSTONE_NOTE = (
    "are deletions, which have no id but their header's, and so delete nothing. "
    "To heed them, take the ids from the header: leave out --field id="
)
_CLASS_NUMBER = re.compile(
    r"(?i)(?:info:eu-repo/classification/(\w+)/|(ddc|udc|lcc|rvk|bk|msc|jel|pacs):)(.+)"
)
_ARXIV = "oai:arXiv.org:"


def _entries(source: Source) -> Iterator[Entry | Record]:
    def wanted(path: list[str]) -> bool:
        if path[0] != "OAI-PMH":
            raise wrong_root(source, path[0], "an OAI-PMH response")
        if len(path) == 2 and path[1] in _NO_PAPERS:
            raise InputError(
                f"{source.file} answers {path[1]}, which has no papers. Harvest with ListRecords."
            )
        return path[-1] == "record" or path[1:] == ["error"]

    is_first = True
    for line, element in read_elements(source.file, wanted, source.options.encoding):
        if element.tag == "record":
            if is_first and element.find("metadata") is not None:
                refuse_authorities(source, from_marcxml(element))
                is_first = False
            yield _harvested(source, line, element)
        elif (code := element.get("code")) != "noRecordsMatch":
            message = " ".join(text_of(element).split())[:200]
            raise InputError(
                f"{source.file}, line {line}: the repository answered {code} ({message}). Harvest again."
            )


def _harvested(source: Source, line: int, record: Element) -> Entry | Record:
    """A tombstone has only its header, so that is where every id comes from."""
    identifier = record.findtext("header/identifier", "").strip()
    header = {"header": [identifier.removeprefix(_ARXIV)], "header/identifier": [identifier]}
    id_name = source.options.fields.get("id", "header")
    if record.find("header[@status='deleted']") is not None:
        # Without any id it would be rejected, and then no snapshot could prove that a paper is gone.
        notes = () if id_name in header else (_TOMBSTONE_NOTE,)
        header.setdefault(id_name, [identifier])
        return Entry(line, lambda name: header.get(name, []), header.keys, deleted=True, notes=notes)

    inner, own_names = _metadata(source, line, record)
    if not isinstance(inner, Entry):
        ids = header.get(id_name, [""])
        return rejected(line, inner["problem"], identifier, id=ids[0] or None)
    header["setSpec"] = values_of(record, "header/setSpec")
    # One name can mean different things in two kinds of metadata, so each answers only to its own.
    foreign = _EVERY_NAME.difference(*own_names.values(), source.options.fields.values())

    def values(name: str) -> list[str]:
        return header.get(name) or ([] if name in foreign else inner.values(name))

    return dataclasses.replace(inner, values=values, agency="" if id_name in header else inner.agency)


def _metadata(source: Source, line: int, record: Element) -> tuple[Entry | Record, Names]:
    """The entry for a record's metadata, and the names that its kind has for a paper's fields."""
    content = record.find("metadata/*")
    if content is None:
        return rejected(line, "the record has no metadata", ""), {}
    if content.tag in _DUBLIN_CORE:
        return _dublin_core_entry(source, line, content), _DUBLIN_CORE_NAMES
    if holds_marc(content):
        return marc_entry(source, line, from_marcxml(content)), MARCXML_READER.names
    if content.tag == "article" and content.find("front") is not None:
        return jats_entry(source, line, content), JATS_READER.names
    if descriptions := list(content.iter("mods")):  # on its own, or within METS or DIDL
        entry = mods_entry(source, line, descriptions[0])
        if len(descriptions) > 1:
            entry = dataclasses.replace(entry, notes=(*entry.notes, _PARTS_NOTE))
        return entry, MODS_READER.names
    if source.options.fields.keys() & {"title", "abstract"}:
        return _dublin_core_entry(source, line, content), _DUBLIN_CORE_NAMES
    return rejected(line, f"its metadata is <{content.tag}>. Harvest with the prefix oai_dc", ""), {}


def _dublin_core_entry(source: Source, line: int, content: Element) -> Entry:
    titles = [tagged_text(title) for title in content.iter("title")]
    abstracts = [tagged_text(abstract) for abstract in content.iter("abstract")]
    if any(abstract.text.strip() for abstract in abstracts):
        name = "abstract"
    else:
        name = "description"
        abstracts = _likely_abstracts([tagged_text(text) for text in content.iter("description")])
    choice = choose_texts(titles, abstracts)
    notes = language_notes(source, choice, "title[lang=es]", f"{name}[lang=es]")
    authors = [
        inverted_name(author.findtext("keyname"), author.findtext("forenames"))
        for author in content.iterfind("authors/author")
    ]
    chosen = {"title": choice.titles, name: choice.abstracts, "authors/author": authors}
    return element_entry(source, line, content, chosen=chosen, notes=notes)


def _likely_abstracts(descriptions: list[TaggedText]) -> list[TaggedText]:
    """Without tags, a description far shorter than the longest is a note rather than its translation."""
    kept = [description for description in descriptions if _may_be_abstract(description.text.strip())]
    longest = max(kept, key=_size, default=TaggedText("", ""))
    return [text for text in kept if text.language != longest.language or 3 * _size(text) >= _size(longest)]


def _size(description: TaggedText) -> int:
    """In bytes, which make up for scripts that need fewer characters."""
    return len(description.text.strip().encode())


def _may_be_abstract(description: str) -> bool:
    """Repositories also put departments, degrees and page counts there."""
    if description.startswith("Comment:"):
        return False
    return len(description) >= 60 or description.endswith((".", "?", "!", "。"))


def _shape(field: str, name: str, values: list[str]) -> list[str]:
    element = name.partition("[")[0]
    if element == "categories":
        return " ".join(values).split()
    if element == "description" and field == "abstract":
        return sorted(filter(_may_be_abstract, values), key=len)[-1:]
    if element == "subject" and field == "keywords":
        return split_list(values)
    if element == "subject" and field == "classes":
        numbers = filter(None, map(_CLASS_NUMBER.fullmatch, values))
        return [class_number(number[1] or number[2], number[3]) for number in numbers]
    if element in ("msc-class", "acm-class") and field == "classes":
        return parse_classes(";".join(values), element.removesuffix("-class"))
    if element == "authors" and field == "authors":
        return split_names(values[0])
    if element in ("journal-ref", "source") and field == "venue":
        return [name for name in map(journal_in, values) if name and "://" not in name]
    return values


def _recognises(head: str) -> bool:
    return first_names(head)[:1] == ["OAI-PMH"]


OAI_PMH = EntryReader(
    _entries,
    {"id": ("header",), **_NAMES},
    _shape,
    others={"labels": ("subject", "setSpec", "classification", "082$a", "084$a")},
).format(_recognises)
