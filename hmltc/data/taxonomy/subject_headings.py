"""A topic as cataloguers code it in MARC 21: its kind, and the subfields of its heading."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hmltc.data.taxonomy.identifiers import authority_file
from hmltc.data.taxonomy.names import is_uri
from hmltc.data.taxonomy.tree import Topic

# The last two digits of a kind's tags: a place is 151 in an authority record, and 651 in a paper's.
KIND_OF_DIGITS = {
    "00": "person",
    "10": "body",
    "11": "meeting",
    "30": "title",
    "47": "event",
    "48": "period",
    "50": "topic",
    "51": "place",
    "55": "genre",
}
CLASS_NUMBER = "class"
# From the Library of Congress's list of classification schemes
CLASSIFICATIONS = ("bcl", "bkl", "ddc", "jelc", "lcc", "msc", "njb", "nlm", "pacs", "rvk", "udc", "ykl")
_TAGS = {kind: f"6{digits}" for digits, kind in KIND_OF_DIGITS.items()}

_DOLLAR = "{dollar}"  # MARCMaker's escape, since `$` starts a subfield
_NOT_IN_HEADING = "eiw"  # relator, relationship, control
_DEWEY_URI = re.compile(r"https?://dewey\.info/class/(\d[\d.]*)(?:/|$)")
_MESH_TREE_NUMBER = re.compile(r"[A-Z](?:\d\d(?:\.\d+)*)?")
_GND_QUALIFIER = re.compile(r"(.+) (?:\(([^()]+)\)|<([^<>]+)>)")
_PERIOD = re.compile(r"(?:.*, )?(?:[Tt]o |ca\. )?\d+(?:-\d*|(?:st|nd|rd|th) century)?(?: B\.C\.| A\.D\.)?")

Subfields = list[tuple[str, str]]  # each code with its text


class SubjectHeading(NamedTuple):
    """All of a subject field that comes from the topic. The second indicator and $0 come from its vocabulary."""

    kind: str
    tag: str
    first_indicator: str
    subfields: Subfields


def subject_heading(topic: Topic, scheme: str | None = None, tops: Iterable[str] = ()) -> SubjectHeading:
    """The heading as the vocabulary codes it, or else as far as the topic's name and ids show it.

    `scheme` is MARC's code for the vocabulary, if that is known. A classification's topics are class numbers.
    `tops` are the ids of the top topics above this one, which tell MeSH's places and publication types.
    """
    identifiers = (topic.id, *topic.other_ids)
    indicator, subfields = parse_heading(topic.heading)
    if dewey := _DEWEY_URI.match(topic.id):
        return _class_number(dewey[1], "ddc")
    if topic.kind == CLASS_NUMBER or scheme in CLASSIFICATIONS:
        given = dict(subfields) if topic.kind == CLASS_NUMBER else {}
        notation = next((id_ for id_ in identifiers if not is_uri(id_)), topic.id)
        return _class_number(given.get("a", notation), scheme or given.get("2"))
    vocabulary = next(filter(None, map(authority_file, identifiers)), scheme)
    kind = topic.kind or (_mesh_kind([*identifiers, *tops]) if vocabulary == "mesh" else "topic")
    subfields = subfields or split_name(topic.name or topic.id, vocabulary)
    return SubjectHeading(kind, _TAGS[kind], indicator or _usual_indicator(kind, subfields[0][1]), subfields)


def _class_number(number: str, scheme: str | None) -> SubjectHeading:
    """Dewey has a field of its own. Any other classification is named in $2."""
    if scheme == "ddc":
        return SubjectHeading(CLASS_NUMBER, "082", "0", [("a", number)])
    return SubjectHeading(
        CLASS_NUMBER, "084", " ", [("a", number), ("2", scheme)] if scheme else [("a", number)]
    )


def _mesh_kind(identifiers: Iterable[str]) -> str:
    categories = {id_[0] for id_ in identifiers if _MESH_TREE_NUMBER.fullmatch(id_)}
    return {"V": "genre", "Z": "place"}.get("".join(categories), "topic")


def authority_heading(tag: str, indicators: tuple[str, str], subfields: Subfields) -> str:
    """The heading of an authority record's 1XX, as `Topic.heading` holds it."""
    kept = [
        (code, text) for code, text in subfields if text and code.isalpha() and code not in _NOT_IN_HEADING
    ]
    # A title counts its non-filing characters in the second indicator here, and in the first as a subject.
    indicator = {"100": indicators[0], "110": indicators[0], "111": indicators[0], "130": indicators[1]}.get(
        tag, ""
    )
    return format_heading(kept, indicator if indicator.isdigit() else "")


def format_heading(subfields: Iterable[tuple[str, str]], first_indicator: str = "") -> str:
    """The text that `Topic.heading` holds, such as `1$aLessing, Gotthold Ephraim$d1729-1781`."""
    coded = "".join(f"${code}{text.replace('$', _DOLLAR)}" for code, text in subfields)
    return first_indicator + coded if coded else ""


def parse_heading(heading: str) -> tuple[str, Subfields]:
    """The reverse of `format_heading`: the first indicator, and the subfields."""
    indicator, *parts = heading.split("$")
    subfields = [(part[:1], part[1:].strip().replace(_DOLLAR, "$")) for part in parts]
    return indicator, [(code, text) for code, text in subfields if text]


def split_name(name: str, vocabulary: str | None) -> Subfields:
    """The subfields that a name shows by its punctuation, which each vocabulary has its own rules for.

    A name does not tell a place or a form from a general subdivision, so those are $x too.
    """
    separator = {"gnd": " / | -- ", "lcsh": " ?-- ?", "fast": " ?-- ?"}.get(vocabulary or "", " -- ")
    subfields: Subfields = []
    for part in filter(None, re.split(separator, name)):
        code = "x" if subfields else "a"
        if vocabulary == "gnd" and (qualified := _GND_QUALIFIER.fullmatch(part)):
            subfields += [(code, qualified[1]), ("g", qualified[2] or qualified[3])]
        elif vocabulary != "gnd" and subfields and _PERIOD.fullmatch(part):
            subfields.append(("y", part))
        else:
            subfields.append((code, part))
    return subfields or [("a", name)]


def _usual_indicator(kind: str, main_term: str) -> str:
    if kind == "person":
        return "1" if "," in main_term else "0"  # a surname, or a forename alone
    # A body or meeting is named in direct order, and a title is filed from its first character.
    return {"body": "2", "meeting": "2", "title": "0"}.get(kind, " ")
