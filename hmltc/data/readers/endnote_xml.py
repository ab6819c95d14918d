"""EndNote's XML, which Zotero, Mendeley and Bookends write too."""

import re
from collections.abc import Iterator

from hmltc.data.files.xml import first_names, read_elements
from hmltc.data.readers.base import Source
from hmltc.data.readers.elements import element_entry, wrong_root
from hmltc.data.readers.entries import Entry, EntryReader, split_list

_DOI = "electronic-resource-num"
_OWN_ELEMENTS = frozenset(("rec-number", "ref-type", "source-app", "foreign-keys"))


def _entries(source: Source) -> Iterator[Entry]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in ("xml", "records"):
            raise wrong_root(source, path[0], "EndNote XML")
        return path[-1] == "record"

    for line, record in read_elements(source.file, wanted, source.options.encoding):
        yield element_entry(source, line, record, chosen={})


def _shape(field: str, name: str, values: list[str]) -> list[str]:
    """EndNote parts the lines of a field with carriage returns."""
    if field in ("keywords", "labels"):
        return split_list(split_list(values, "\r"))
    if field == "id":
        return [re.split(r"[\r\n]", value)[0] for value in values]
    return values


def _recognises(head: str) -> bool:
    names = first_names(head)
    if names[:2] == ["xml", "records"]:
        return True
    return names[:2] == ["records", "record"] and not _OWN_ELEMENTS.isdisjoint(names[:10])


ENDNOTE_XML = EntryReader(
    _entries,
    {
        "id": ("accession-num", _DOI, "rec-number"),
        "title": ("titles/title", "translated-title"),
        "abstract": ("abstract",),
        "keywords": ("keyword",),
        "authors": ("authors/author",),
        "venue": ("periodical/full-title", "secondary-title", "tertiary-title"),
        "publisher": ("publisher",),
        "year": ("dates/year", "pub-dates/date"),
    },
    _shape,
    local_ids=("rec-number", "label"),
    dois=(_DOI,),
    others={"labels": ("label", "call-num")},
).format(_recognises)
