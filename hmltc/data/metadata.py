"""Authors, venues, years and class numbers, from any cell or JSON value.

Metadata only helps a model, so no parser here fails: a value that cannot be read costs the paper nothing else.
"""

import ast
import html
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

_SEQUENCES = (list, tuple, np.ndarray)
_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "\\n", "-"))
_YEAR = re.compile(r"(?<!\d)((?:1[4-9]|20)\d\d)(?:\d{4})?(?!\d)")  # alone, or as in 20190315
_LIST_LITERAL = re.compile(r"""\s*\[\s*(?:["'{].*)?\]\s*""", re.DOTALL)
_NAME_KEYS = ("display_name", "name", "literal", "full_name", "fullName", "title", "value", "@value")
_CLASS_SEPARATORS = re.compile(r"[;|\n]|,\s*(?=[A-Za-z]?\.?\d)")
_AFTER_JOURNAL = re.compile(r"[;(\d]|\b[Vv]ol(?:ume)?\b")
_SCHEME = re.compile(r"([^\W\d][\w-]+):(?!//)\s*(.+)")

_NOBODY = frozenset(("", "anonymous", "[anonymous]", "anon.", "unknown", "[no author name available]"))
_FAMILY_KEYS = ("family", "familyName", "last", "lastName", "last_name", "surname")
_GIVEN_KEYS = ("given", "givenName", "first", "firstName", "first_name", "forename")
_ID_KEYS = ("orcid", "ORCID", "nameIdentifier", "id")
_ORCID = re.compile(r"(?i)(?:(?:https?://)?(?:www\.)?orcid\.org/|\(?orcid[:)] ?)?((?:\d{4}-){3}\d{3}[\dX])/?")
_GND = re.compile(r"(?:\(DE-588\)|https?://d-nb\.info/gnd/)([\dX-]+)")
_LC_NAME = re.compile(r"(?:\(DLC\)|https?://id\.loc\.gov/(?:authorities/names|rwo/agents)/)(n[a-z]?) *(\d+)")
_NAME_WITH_ID = re.compile(r"(.*?) ?<(https?://[^\s<>]+)>")
_BETWEEN_AUTHORS = re.compile(r"[;|]")
_AND = re.compile(r",? (?:and|AND|&) ")
_IN_BRACKETS = re.compile(r"\s*\([^()]*\)")
_ET_AL = re.compile(r",? *\b(?:et\.? al\.?|and others|u\. ?a\.)$")
# What follows a comma and is no author by itself: initials, Jr., or the years of a life.
_REST_OF_NAME = re.compile(r"(?:[^\W\d_]\.[ -]?)+[^\W\d_]?|[A-Z]{1,3}|[JS]r\.?|\d{4}-[\d.]*")


def means_missing(cell: str) -> bool:
    """R, pandas and spreadsheets each have their word for an empty cell."""
    return cell.strip().lower() in _MISSING


def as_text(value: Any) -> str:
    """Any value as one text. A list's entries are parted by semicolons."""
    # pandas writes NaN for a missing value, and then the column's integers as floats.
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return "; ".join(filter(None, map(as_text, value)))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    is_json = isinstance(value, dict | bool)
    text = json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)
    return text.encode(errors="replace").decode().strip()  # JSON can hold half of a surrogate pair.


def list_literal(cell: str) -> list[Any] | None:
    """The list in a cell, as JSON or Python writes one. None if it holds none; `ValueError` if it is broken."""
    if "[" not in cell or not _LIST_LITERAL.fullmatch(cell):
        return None
    try:
        return json.loads(cell, parse_float=str)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # TeX's backslashes are not Python's escapes.
            return list(ast.literal_eval(cell.strip()))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise ValueError("looks like a list, but is not a valid one") from None


def parse_year(value: Any) -> int | None:
    """The earliest year in a value. Later ones are of a deposit or a revision."""
    text = value if type(value) is str else as_text(value)
    return min(map(int, _YEAR.findall(text)), default=None)


def parse_name(value: Any) -> str:
    """The name of a journal or a publisher: a text, an object that has a name, or the first of a list."""
    if type(value) is str and value.isascii():  # nearly all, and there may be dozens in a record
        text = value.strip()
        return "" if text.lower() in _MISSING else text
    if isinstance(value, _SEQUENCES):
        return next(filter(None, map(parse_name, value)), "")
    if isinstance(value, dict):
        return parse_name([value.get(key) for key in _NAME_KEYS])
    text = as_text(value)
    return "" if means_missing(text) else text


def journal_in(citation: Any) -> str:
    """The name at the start of a citation such as `Phys. Rev. D 76, 013009 (2007)`."""
    return _AFTER_JOURNAL.split(parse_name(citation), 1)[0].strip(" ,:")


def parse_full_text(value: Any) -> str:
    """A text, or a list of its paragraphs. S2ORC gives each paragraph as an object with a `text`."""
    if isinstance(value, _SEQUENCES):
        return "\n".join(filter(None, map(parse_full_text, value)))
    if isinstance(value, dict):
        return parse_full_text(value.get("text"))
    return as_text(value) if isinstance(value, str | bytes) else ""


def parse_classes(value: Any, scheme: str = "") -> list[str]:
    """Class numbers as `scheme:number`. `scheme` is for those that name none."""
    listed = _as_list(value)
    entries = _CLASS_SEPARATORS.split(";".join(map(parse_name, [value] if listed is None else listed)))
    classes = []
    for entry in filter(None, map(str.strip, entries)):
        named = _SCHEME.fullmatch(entry)
        classes.append(class_number(*named.groups()) if named else class_number(scheme, entry))
    return list(dict.fromkeys(classes))


def class_number(scheme: str, number: str) -> str:
    """Slashes and primes in a Dewey number only mark where it may be cut."""
    scheme = scheme.strip().lower()
    number = " ".join(number.split())
    if scheme == "ddc":
        number = number.replace("/", "").replace("'", "")
    return f"{scheme}:{number}" if scheme else number


def parse_authors(value: Any) -> list[str]:
    """Each author as `with_identifier` writes one, from a list or from the text of one."""
    entries = _as_list(value)
    if entries is None:
        entries = [value] if isinstance(value, dict) else split_names(as_text(value))
    return [author for author in dict.fromkeys(map(_author, entries)) if author.lower() not in _NOBODY]


def inverted_name(family: str | None, given: str | None) -> str:
    """`Palmer, Ruth`, or whichever part there is."""
    return ", ".join(filter(None, ((family or "").strip(), (given or "").strip())))


def with_identifier(name: str, identifiers: Iterable[str]) -> str:
    """`Palmer, R. B. <https://orcid.org/0000-0002-1825-0097>`, or the name alone, or the identifier alone.

    The identifier is a URI. Of several, the one that the most systems know is taken.
    """
    uris = sorted(filter(None, map(_author_uri, identifiers)), key=_rank_of_uri)
    if not uris:
        return name
    return f"{name} <{uris[0]}>" if name else uris[0]


def name_and_identifier(author: str) -> tuple[str, str]:
    """The two parts of an entry of a paper's `authors`. Either may be empty."""
    if both := _NAME_WITH_ID.fullmatch(author):
        return both[1], _author_uri(both[2])
    if uri := _author_uri(author):
        return "", uri
    return author, ""


def split_names(text: str) -> list[str]:
    """The authors in one cell, whether semicolons, commas or "and" part them."""
    text = " ".join(html.unescape(text).split())
    text = _ET_AL.sub("", text)
    text = _IN_BRACKETS.sub("", text)  # arXiv's affiliations, which hold commas too, and Scopus's numbers
    if _BETWEEN_AUTHORS.search(text):
        return _BETWEEN_AUTHORS.split(text)
    return [name for group in _AND.split(text) for name in _split_at_commas(group)]


def _split_at_commas(text: str) -> list[str]:
    names: list[str] = []
    for piece in filter(None, map(str.strip, text.split(","))):
        if names and _REST_OF_NAME.fullmatch(piece):
            names[-1] += f", {piece}"
        else:
            names.append(piece)
    if len(names) != 2 or "," in names[0]:
        return names
    family, given = names
    is_inverted = " " not in family or " " not in given.partition(",")[0] or family[0].islower()
    return [f"{family}, {given}"] if is_inverted else names


def _as_list(value: Any) -> list[Any] | None:
    if isinstance(value, _SEQUENCES):
        return list(value)
    try:
        return list_literal(value) if isinstance(value, str) else None
    except ValueError:
        return []


def _author(entry: Any) -> str:
    if isinstance(entry, _SEQUENCES):  # arXiv's [family, given, suffix]
        return ", ".join(filter(None, map(parse_name, entry[:2])))
    if not isinstance(entry, dict):
        return parse_name(entry)
    if isinstance(entry.get("author"), dict):  # OpenAlex's authorship
        return _author(entry["author"])
    family = parse_name([entry.get(key) for key in _FAMILY_KEYS])
    given = parse_name([entry.get(key) for key in _GIVEN_KEYS])
    name = inverted_name(family, given) if family and given else parse_name(entry) or family
    holders = [entry, *(_as_list(entry.get("nameIdentifiers")) or [])]  # DataCite keeps a list of them.
    identifiers = [holder.get(key) for holder in holders if isinstance(holder, dict) for key in _ID_KEYS]
    return with_identifier(name, map(as_text, filter(None, identifiers)))


def _rank_of_uri(uri: str) -> list[bool]:
    return [host not in uri for host in ("//orcid.org/", "//d-nb.info/gnd/", "//id.loc.gov/")]


def _author_uri(identifier: str) -> str:
    """One spelling for each identifier. Empty for a number that means something only in one system."""
    identifier = identifier.strip(" .").removeprefix("(uri)")
    if orcid := _ORCID.fullmatch(identifier):
        return f"https://orcid.org/{orcid[1].upper()}"
    if gnd := _GND.fullmatch(identifier):
        return f"https://d-nb.info/gnd/{gnd[1]}"
    if lc := _LC_NAME.fullmatch(identifier):
        return f"https://id.loc.gov/authorities/names/{lc[1]}{lc[2]}"
    is_uri = re.fullmatch(r"https?://[^\s<>]+", identifier)
    return identifier.replace("http://", "https://", 1) if is_uri else ""
