"""MODS, the Library of Congress's Metadata Object Description Schema."""

from collections.abc import Iterator

from hmltc.data.files.marc import subject_label, without_closing_punctuation
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.metadata import class_number, inverted_name, with_identifier
from hmltc.data.readers.base import Source
from hmltc.data.readers.elements import element_entry, language_notes, language_of, text_of, wrong_root
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.other_schemes import OTHER_SCHEME_NOTE, as_label, is_of_other_scheme
from hmltc.data.readers.translations import TaggedText, choose_texts

_ROOTS = ("mods", "modsCollection", "searchRetrieveResponse", "mets")
_DOI = "identifier[type=doi]"
_TITLE_RANKS = {None: 0, "translated": 1}  # Abbreviated, alternative and uniform titles come after these.
_LISTED = "abstract | note | tableOfContents | subject | genre | location/url | extension//*"
_UNCONTROLLED_NOTE = (
    "have subjects that name no authority, which are taken as keywords. "
    "To take them as labels, add --field labels=subject/topic --field keywords="
)
_NOT_HEADINGS = ("cartographics", "geographicCode")


def _entries(source: Source) -> Iterator[Entry]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in _ROOTS:
            raise wrong_root(source, path[0], "MODS")
        return path[-1] == "mods"

    for line, record in read_elements(source.file, wanted, source.options.encoding):
        yield mods_entry(source, line, record)


def mods_entry(source: Source, line: int, record: Element) -> Entry:
    hosts = record.xpath("relatedItem[@type='host' or @type='series']/titleInfo")
    venues = [_title(title) for title in hosts]
    # A related item, such as the journal, has a title, identifiers and subjects of its own.
    if not any("relatedItem" in name for name in source.options.fields.values()):
        for related in record.findall("relatedItem"):
            record.remove(related)
    for identifier in record.findall("identifier[@invalid='yes']"):
        record.remove(identifier)

    titles = sorted(record.findall("titleInfo"), key=lambda title: _TITLE_RANKS.get(title.get("type"), 2))
    abstracts = [abstract for abstract in record.findall("abstract") if not _is_content_advice(abstract)]
    choice = choose_texts([_tagged(title) for title in titles], [_tagged(text) for text in abstracts])
    subjects = record.findall("subject")
    uncontrolled = [subject for subject in subjects if not _is_controlled(subject)]
    chosen = {
        "titleInfo": choice.titles,
        "abstract": choice.abstracts,
        "topic": [text_of(topic) for subject in uncontrolled for topic in subject.findall("topic")],
        "mods/subject": [
            as_label(_subject(subject), _authority(subject), source.subject_scheme)
            for subject in subjects
            if _is_controlled(subject)
        ],
        "mods/name": [_name(name) for name in record.findall("name")],
        "relatedItem/titleInfo": venues,
        "classification": [_class(number) for number in record.findall("classification")],
    }
    notes = language_notes(source, choice, "titleInfo[lang=es]", "abstract[lang=es]")
    if uncontrolled and "labels" not in source.options.fields:
        notes += (_UNCONTROLLED_NOTE,)
    if any(is_of_other_scheme(_authority(subject), source.subject_scheme) for subject in subjects):
        notes += (OTHER_SCHEME_NOTE.format("subject"),)
    return element_entry(source, line, record, chosen=chosen, render=_render, notes=notes, listed=_LISTED)


def _tagged(element: Element) -> TaggedText:
    language = next(filter(None, map(language_of, element.iter())), "")
    return TaggedText(language, _render(element))


def _is_content_advice(abstract: Element) -> bool:
    return "content advice" in f"{abstract.get('type')} {abstract.get('displayLabel')}".lower()


def _authority(subject: Element) -> str:
    return next(filter(None, (part.get("authority") for part in subject.iter())), "").strip().lower()


def _is_controlled(subject: Element) -> bool:
    return any(part.get(key) for part in subject.iter() for key in ("authority", "authorityURI", "valueURI"))


def _render(element: Element) -> str:
    if element.tag == "titleInfo":
        return _title(element)
    if element.tag == "subject":
        return _subject(element)
    return text_of(element)


def _name(name: Element) -> str:
    parts: dict[str | None, list[str]] = {}
    for part in name.findall("namePart"):
        parts.setdefault(part.get("type"), []).append(text_of(part).strip())
    family, given, whole = (" ".join(parts.get(kind, [])) for kind in ("family", "given", None))
    identifiers = [name.get("valueURI", ""), *map(text_of, name.findall("nameIdentifier"))]
    written = inverted_name(family, given) or whole or name.findtext("displayForm", "")
    return with_identifier(written.strip(" ,"), identifiers)


def _class(classification: Element) -> str:
    number = text_of(classification).strip()
    is_usable = number and not classification.get(
        "generator"
    )  # That attribute names the software that made it.
    return class_number(classification.get("authority") or "local", number) if is_usable else ""


def _title(title_info: Element) -> str:
    title = ""
    for tag, separator in (("title", " "), ("subTitle", ": "), ("partNumber", ". "), ("partName", ". ")):
        for part in title_info.findall(tag):
            if text := text_of(part).strip():
                title = f"{without_closing_punctuation(title)}{separator}{text}" if title else text
    article = title_info.findtext("nonSort", "").strip()
    if article and not article.endswith(("'", "’", "-")):
        article += " "
    return article + without_closing_punctuation(title)


def _subject(subject: Element) -> str:
    parts = [part for part in subject if part.tag not in _NOT_HEADINGS]
    names = [without_closing_punctuation(" ".join(" ".join(part.itertext()).split())) for part in parts]
    # The URI of one part of several does not stand for the whole heading.
    uri = subject.get("valueURI") or (parts[0].get("valueURI") if len(parts) == 1 else None)
    return subject_label(" -- ".join(filter(None, names)), [uri] if uri else [])


def _recognises(head: str) -> bool:
    names = first_names(head)
    return names[:1] == ["modsCollection"] or ("mods" in names and names[0] in _ROOTS)


MODS_READER = EntryReader(
    _entries,
    {
        "id": (
            "recordIdentifier",
            _DOI,
            "identifier[type=hdl]",
            "identifier[type=urn]",
            "identifier[type=uri]",
            "identifier[type=local]",
            "identifier[type=citekey]",
        ),
        "title": ("titleInfo",),
        "abstract": ("abstract",),
        "keywords": ("topic",),
        "labels": ("mods/subject",),
        "authors": ("mods/name",),
        "venue": ("relatedItem/titleInfo",),
        "publisher": ("publisher",),
        "classes": ("classification",),
        "year": ("dateIssued", "copyrightDate", "dateCreated"),
    },
    local_ids=("identifier[type=local]", "identifier[type=citekey]", "mods@ID"),
    dois=(_DOI,),
    others={"id": ("identifier", "mods@ID"), "labels": ("subject/topic", "classification")},
)
MODS = MODS_READER.format(_recognises)
