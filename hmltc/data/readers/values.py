"""A cell or a JSON value as a paper's field. One that cannot be read raises `ValueError`."""

import html.entities
import json
import re
from collections.abc import Callable
from typing import Any

from hmltc.data.files.workbook import Converted
from hmltc.data.metadata import list_literal, means_missing
from hmltc.data.readers.translations import MAX_TRANSLATIONS, TaggedText, Translations, group_by_language

Converter = Callable[[Any], Any]
Split = Callable[[str], list[str]]

_URIS = re.compile(r"\s*+(?:(?:<[a-z]+:[^\s<>]++>|https?://[^\s<>;]++)\s*+)++")
_ARCHIVES = "cs|math|physics|stat|econ|eess|nlin|[a-z]+-[a-z]+"
_ARXIV_CATEGORIES = re.compile(rf"\s*+(?:(?:[\w-]+\.[\w.-]++|{_ARCHIVES})(?:\s++|$))++")
# Labels that cannot be part of a name: a URI, arXiv's math.CO or hep-th, and codes like D012345, H.3.3 or 05C15.
_CODE = re.compile(
    r"<[a-z]+:[^\s<>]+>|https?://\S+|[a-z-]{2,}\.[A-Za-z-]{2,}|(?:hep|nucl|gr|quant|math|astro|cond)-[a-z]{2,3}"
    r"|[A-Z]\d{2,}[\d.]*|[A-Z]\.\d[\w.]*|\d\d[A-Z]\d\d"
)
_OTHER_SEPARATORS = re.compile(r"[,|\n]")
_SEMICOLONS = re.compile(r"&(#?\w+);|\\;|;")
_SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")
_ENTRY_KEYS = {
    "keywords": ("display_name", "keyword", "name", "label", "value", "subject", "term"),
    "labels": ("id", "uri", "category", "name", "display_name", "label", "subject", "term"),
}
_TEXT_KEYS = ("text", "value", "title", "description", "abstract", "@value", "#text")
_ID_KEYS = ("$oid", "identifier", "value")  # MongoDB and DataCite keep an id in an object.
_LANGUAGE_KEYS = ("lang", "language", "@language", "xml:lang")
_LANGUAGE_TAG = re.compile(r"[a-z]{2}(?:[-_][A-Za-z]{2,4})?")
# Excel saves a truth value in its user's language.
_EXCEL_TRUE = ("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "tosi", "sant", "sann", "prawda")
_EXCEL_FALSE = ("falsch", "faux", "falso", "onwaar", "epätosi", "falskt", "usann", "fałsz")
_TRUE = frozenset(("true", "t", "1", "1.0", "yes", "y", "x", *_EXCEL_TRUE))
_FALSE = frozenset(("false", "f", "0", "0.0", "no", "n", "", "none", "null", "nan", *_EXCEL_FALSE))
# What a column of statuses or of operations says of a record.
_GONE = re.compile(r"d|del|deleted?|withdrawn?|removed?|suppress(ed)?|expunged?|purged?|tombstone")
_PRESENT = re.compile(
    r"[acinu]|active|add(ed)?|changed?|created?|current|insert(ed)?|live|modif(y|ied)|new|ok|published|updated?|upsert"
)


def text(value: Any) -> str | None:
    if isinstance(value, str):
        if not value.isascii():
            _check_unicode(value)
        return value
    if value is None or value != value:  # pandas writes a missing value as NaN.
        return None
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    raise ValueError("is not text")


def _check_unicode(value: str) -> None:
    try:
        value.encode()
    except UnicodeError:
        raise ValueError("holds half of a surrogate pair") from None


def code(value: Any) -> str | None:
    """Text in which every character counts."""
    if type(value) is list and len(value) == 1:  # Solr and Dublin Core keep even an id in a list.
        value = value[0]
    if type(value) is dict:
        value = next((value[key] for key in _ID_KEYS if key in value), value)
    if isinstance(value, str) and (
        isinstance(value, Converted) or ("E+" in value and _SPREADSHEET_NUMBER.fullmatch(value))
    ):
        raise ValueError(
            f"is {value}, which a spreadsheet made a number or a date; format the column as text"
        )
    return text(value)


def registered_id(value: Any) -> str | None:
    """A DOI or a PMID. R and spreadsheets write NA for a missing one, which would make such papers one."""
    found = code(value)
    return None if found is None or means_missing(found) else found


def prose(value: Any) -> str | Translations | None:
    """A title or an abstract. Of a list of texts, the later ones are translations, as in Crossref."""
    if isinstance(value, dict):
        value = [value]
    if not isinstance(value, list):
        return text(value)
    if not any(isinstance(entry, dict) for entry in value):
        return next(filter(None, map(text, value)), None)
    return {language: texts[0] for language, texts in _by_language(value).items()}


def sections(value: Any) -> str | Translations | None:
    """An abstract that may be a list, whose entries are its parts where they share a language."""
    if not isinstance(value, list):
        return prose(value)
    if any(isinstance(entry, dict) for entry in value):
        return {language: " ".join(texts) for language, texts in _by_language(value).items()}
    parts = list(dict.fromkeys(filter(None, map(text, value))))
    if 1 < len(parts) <= MAX_TRANSLATIONS:
        groups = group_by_language([TaggedText("", part) for part in parts])
        if len(groups) > 1:
            return {language: " ".join(texts) for language, texts in groups.items()}
    return " ".join(parts) or None


def _by_language(entries: list[Any]) -> dict[str, list[str]]:
    """Each entry is a text, `{"lang": "en", "value": ...}` or `{"en": ...}`."""
    pairs = []
    for entry in entries:
        if not isinstance(entry, dict):
            pairs.append(("", entry))
        elif key := next((key for key in _TEXT_KEYS if key in entry), None):
            language = next((entry[key] for key in _LANGUAGE_KEYS if isinstance(entry.get(key), str)), "")
            pairs.append((language, entry[key]))
        elif all(map(_LANGUAGE_TAG.fullmatch, entry)):
            pairs += entry.items()
        else:
            raise ValueError("is not text")
    found: dict[str, list[str]] = {}
    for language, value in pairs:
        if written := text(value):
            found.setdefault(language, []).append(written)
    return found


def flag(value: Any) -> bool:
    """Whether a record is deleted, by a truth value, a status, or the date of its deletion."""
    word = str(value).strip().lower()
    if word in _FALSE or _PRESENT.fullmatch(word):
        return False
    if word in _TRUE or means_deleted(word) or re.match(r"[12]\d{3}-\d\d-\d\d", word):
        return True
    raise ValueError("is neither true nor false")


def means_deleted(word: str) -> bool:
    return bool(_GONE.fullmatch(word.strip().lower()))


def uninverted(index: Any) -> str | None:
    """An abstract from OpenAlex's index of each word's positions."""
    try:
        index = json.loads(index) if isinstance(index, str) and index.strip() else index
        if not index:
            return None
        words = dict(index)
        if isinstance(words.get("InvertedIndex"), dict):
            words = words["InvertedIndex"]
        placed = [(int(place), word) for word, places in words.items() for place in _places(places)]
        return text(" ".join(word for _, word in sorted(placed)))
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError("is not an index of words and their positions") from None


def _places(places: Any) -> list[Any]:
    if places is not None and not isinstance(places, list):
        raise TypeError
    return places or []


def entries(field: str, split: Split, value: Any) -> list[str]:
    """Keywords or labels, from a list or from the text of one."""
    if isinstance(value, str):
        value = _from_cell(code(value) or "" if field == "labels" else value, split)
    elif not isinstance(value, list):
        value = [value]
    named = (_name_of(entry, field) if isinstance(entry, dict) else entry for entry in value)
    return [stripped for entry in named if (stripped := (text(entry) or "").strip())]


def _name_of(entry: dict[str, Any], field: str) -> Any:
    for key in _ENTRY_KEYS[field]:
        if entry.get(key) is not None:
            return entry[key]
    raise ValueError(f"has an entry with none of {', '.join(_ENTRY_KEYS[field])}")


def _from_cell(cell: str, split: Split) -> list[Any]:
    if "<ccs2012" in cell or "<concept_id" in cell:
        return [cell]
    listed = list_literal(cell)
    return split(cell) if listed is None else listed


def at_semicolons(cell: str) -> list[str]:
    """The semicolon that ends an entity such as &amp;, or TeX's \\;, parts nothing."""
    if "&" not in cell and "\\" not in cell:
        return cell.split(";")
    pieces = []
    start = 0
    for found in _SEMICOLONS.finditer(cell):
        name = found[1] or ""
        if not (found[0] == "\\;" or name.startswith("#") or f"{name};" in html.entities.html5):
            pieces.append(cell[start : found.end() - 1])
            start = found.end()
    return [*pieces, cell[start:]]


def at_bars(cell: str) -> list[str]:
    return [piece for piece in cell.split("|") if piece != "None"]  # OpenAlex's word for a missing entry


def at_semicolons_or_commas(cell: str) -> list[str]:
    """Commas part keywords only where no semicolon does."""
    pieces = at_semicolons(cell)
    return pieces if len(pieces) > 1 else cell.split(",")


def label_list(cell: str) -> list[str]:
    """Semicolons part labels. So do spaces between URIs, as in Annif's corpora."""
    if _OTHER_SEPARATORS.search(cell):
        labels = [label for piece in at_semicolons(cell) for label in _codes(piece)]
        if len(labels) > 1 and not any(_URIS.fullmatch(label) and " " in label.strip() for label in labels):
            return labels
    return re.findall(r"<[^<>]+>|[^\s<>]+", cell) if _URIS.fullmatch(cell) else at_semicolons(cell)


def _codes(text: str) -> list[str]:
    """Commas, bars and line breaks part codes. A name may hold them, so only the taxonomy can part names."""
    pieces = [piece.strip() for piece in _OTHER_SEPARATORS.split(text) if piece.strip()]
    return pieces if all(map(_CODE.fullmatch, pieces)) else [text]


def categories(cell: str) -> list[str]:
    """Spaces part codes like arXiv's, but not the words of a name."""
    return cell.split() if _ARXIV_CATEGORIES.fullmatch(cell) else label_list(cell)


def dspace_values(cell: str) -> list[str]:
    """DSpace parts values with ||, and may follow each with ::authority::confidence."""
    return [re.sub(r"::[^|]*::-?\d+$", "", value) for value in cell.split("||")]
