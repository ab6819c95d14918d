"""A concept's kind and MARC subfields, as MADS/RDF and GND's ontology give them. SKOS gives neither."""

import re

from hmltc.data.taxonomy.formats.rdf.graph import Resource
from hmltc.data.taxonomy.formats.rdf.roles import GND_NAME_ROLES, PREFIXES
from hmltc.data.taxonomy.subject_headings import (
    KIND_OF_DIGITS,
    Subfields,
    authority_heading,
    format_heading,
    parse_heading,
    split_name,
)

_MADS_KINDS = {
    "Topic": "topic",
    "Geographic": "place",
    "HierarchicalGeographic": "place",
    "Temporal": "period",
    "GenreForm": "genre",
    "PersonalName": "person",
    "FamilyName": "family",
    "CorporateName": "body",
    "ConferenceName": "meeting",
    "Title": "title",
}
_SUBDIVISION_CODES = {"place": "z", "period": "y", "genre": "v", "title": "t"}
_ELEMENT_CODES = {"DateNameElement": "d", "TermsOfAddressNameElement": "c", "NameElement": "b"}
_MARC_KEY = re.compile(r"(1\d\d)([^$])([^$])(\$.+)")  # a tag, two indicators and subfields
_MEETING = re.compile(r"(.+) \(([^()]*\d{4}[^()]*)\)")
_YEAR = re.compile(r"\d{3,4}\b")
_FAMILY = "3"  # the first indicator of a family's name


def kind_and_heading(concept: Resource, name: str) -> tuple[str, str]:
    """As `Topic` holds them. The heading is empty where the name alone shows it."""
    if (key := _MARC_KEY.fullmatch(concept.value("marc key"))) and key[1][1:] in KIND_OF_DIGITS:
        return KIND_OF_DIGITS[key[1][1:]], authority_heading(
            key[1], (key[2], key[3]), parse_heading(key[4])[1]
        )
    if role := min(GND_NAME_ROLES.keys() & concept.roles, default=None):
        kind, indicator, subfields = _gnd(concept, GND_NAME_ROLES[role], name)
    else:
        kind, subfields = _mads(concept, name)
        indicator = ""
    if kind == "family":
        return "person", format_heading(subfields or [("a", name)], _FAMILY)
    return kind, format_heading(subfields, indicator)


def _mads(concept: Resource, name: str) -> tuple[str, Subfields]:
    components = concept.members("components")
    if not components:
        kind = _mads_kind(concept)
        return kind, _name_elements(concept) if kind in ("person", "body") else []
    labels = name.split("--")
    if len(labels) != len(components):  # A name and a title are joined by a full stop.
        labels = [component.value("name") for component in components]
    kind = _mads_kind(components[0])
    if not all(labels):
        return kind, []
    subfields = (kind in ("person", "body") and _name_elements(components[0])) or [("a", labels[0].strip())]
    for component, label in zip(components[1:], labels[1:], strict=True):
        subfields.append((_SUBDIVISION_CODES.get(_mads_kind(component), "x"), label.strip()))
    return kind, subfields


def _mads_types(resource: Resource) -> list[str]:
    return sorted(type_.removeprefix(PREFIXES["madsrdf"]) for type_ in resource.values("type"))


def _mads_kind(resource: Resource) -> str:
    return next((_MADS_KINDS[type_] for type_ in _mads_types(resource) if type_ in _MADS_KINDS), "")


def _name_elements(name: Resource) -> Subfields:
    subfields: Subfields = []
    for element in name.members("elements"):
        code = next((_ELEMENT_CODES[type_] for type_ in _mads_types(element) if type_ in _ELEMENT_CODES), "q")
        subfields.append((code if subfields else "a", element.value("text")))
    return subfields if all(text for _, text in subfields) else []


def _gnd(concept: Resource, kind: str, name: str) -> tuple[str, str, Subfields]:
    """The kind, the first indicator and the subfields."""
    if kind == "person":
        return kind, *_gnd_person(concept, name)
    if kind == "family":
        return kind, "", split_name(name, "gnd")
    if kind == "meeting" and (meeting := _MEETING.fullmatch(name)):
        return kind, "", [("a", meeting[1]), *map(_meeting_detail, meeting[2].split(" : "))]
    if kind == "title":
        # A work with a creator is entered under that person's name.
        for creator in concept.follow("creator")[:1]:
            if creator_name := creator.value("person name"):
                indicator, subfields = _gnd_person(creator, creator_name)
                (_, title), *additions = split_name(name, "gnd")
                return "person", indicator, [*subfields, ("t", title), *additions]
    return kind, "", []


def _gnd_person(person: Resource, name: str) -> tuple[str, Subfields]:
    indicator = "1" if "," in name else "0"
    subfields = [("a", name)]
    for entity in person.follow("name entity")[:1]:
        if personal_name := entity.value("personal name"):  # as kings and saints have
            indicator = "0"
            subfields = [
                ("a", personal_name),
                ("b", entity.value("numeration")),
                ("c", entity.value("epithet")),
            ]
    years = [_YEAR.match(person.value(role)) for role in ("born", "died")]
    if any(years):
        subfields.append(("d", "-".join(year[0].lstrip("0") if year else "" for year in years)))
    return indicator, [(code, text) for code, text in subfields if text]


def _meeting_detail(text: str) -> tuple[str, str]:
    """A meeting's number, date or place."""
    if re.fullmatch(r"\d{1,3}\.", text):
        return "n", text
    return "d" if _YEAR.match(text) else "c", text
