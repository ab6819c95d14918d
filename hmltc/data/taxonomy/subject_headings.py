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
_GND_QUALIFIER = re.compile(r"(.+) (?:\(([^()]+)\)|<([^<>]+)>)")
_PERIOD = re.compile(r"(?:.*, )?(?:[Tt]o |ca\. )?\d+(?:-\d*|(?:st|nd|rd|th) century)?(?: B\.C\.| A\.D\.)?")

Subfields = list[tuple[str, str]]  # each code with its text


class SubjectHeading(NamedTuple):
    """All of a subject field that comes from the topic. The second indicator and $0 come from its vocabulary."""

    kind: str
    tag: str
    first_indicator: str
    subfields: Subfields


def subject_heading(topic: Topic, scheme: str | None = None) -> SubjectHeading:
    """The heading as the vocabulary codes it, or else as far as the name shows it.

    `scheme` is MARC's code for the vocabulary, if the user gave one. A classification's topics are class numbers.
    """
    kind = topic.kind or "topic"
    indicator, subfields = parse_heading(topic.heading)
    if kind == CLASS_NUMBER or scheme in CLASSIFICATIONS:
        return _class_number(topic, dict(subfields) if kind == CLASS_NUMBER else {}, scheme)
    subfields = subfields or split_name(topic.name or topic.id, (topic.id, *topic.other_ids))
    return SubjectHeading(kind, _TAGS[kind], indicator or _usual_indicator(kind, subfields[0][1]), subfields)


def _class_number(topic: Topic, given: dict[str, str], scheme: str | None) -> SubjectHeading:
    """$a is the number, and $2 the classification's code. Dewey has a field of its own, and so needs no code."""
    notations = (id_ for id_ in (topic.id, *topic.other_ids) if not is_uri(id_))
    subfields = [("a", given.get("a") or next(notations, topic.id))]
    scheme = scheme or given.get("2")
    if scheme == "ddc":
        return SubjectHeading(CLASS_NUMBER, "082", "0", subfields)
    return SubjectHeading(CLASS_NUMBER, "084", " ", [*subfields, ("2", scheme)] if scheme else subfields)


def format_heading(subfields: Iterable[tuple[str, str]], first_indicator: str = "") -> str:
    """The text that `Topic.heading` holds, such as `1$aLessing, Gotthold Ephraim$d1729-1781`."""
    coded = "".join(f"${code}{text.replace('$', _DOLLAR)}" for code, text in subfields)
    return first_indicator.strip() + coded if coded else ""


def parse_heading(heading: str) -> tuple[str, Subfields]:
    """The reverse of `format_heading`: the first indicator, and the subfields."""
    indicator, *parts = heading.split("$")
    subfields = [(part[:1], part[1:].strip().replace(_DOLLAR, "$")) for part in parts]
    return indicator, [(code, text) for code, text in subfields if text]


def split_name(name: str, identifiers: Iterable[str]) -> Subfields:
    """The subfields that a name shows by its punctuation, which each authority file has its own rules for.

    A name does not tell a place or a form from a general subdivision, so those are $x too.
    """
    authority = next(filter(None, map(authority_file, identifiers)), None)
    separator = {"gnd": " / | -- ", "lcsh": " ?-- ?", "fast": " ?-- ?"}.get(authority or "", " -- ")
    subfields: Subfields = []
    for part in filter(None, re.split(separator, name)):
        code = "x" if subfields else "a"
        if authority == "gnd" and (qualified := _GND_QUALIFIER.fullmatch(part)):
            subfields += [(code, qualified[1]), ("g", qualified[2] or qualified[3])]
        elif authority != "gnd" and subfields and _PERIOD.fullmatch(part):
            subfields.append(("y", part))
        else:
            subfields.append((code, part))
    return subfields or [("a", name)]


def _usual_indicator(kind: str, main_term: str) -> str:
    if kind == "person":
        return "1" if "," in main_term else "0"  # a surname, or a forename alone
    # A body or meeting is named in direct order, and a title is filed from its first character.
    return {"body": "2", "meeting": "2", "title": "0"}.get(kind, " ")
