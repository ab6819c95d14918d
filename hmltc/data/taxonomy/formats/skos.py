"""SKOS concepts as topics (W3C's SKOS Reference, with its labels extension SKOS-XL)."""

from collections import defaultdict
from functools import lru_cache

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.languages import rank_languages
from hmltc.data.taxonomy.formats.tables.nesting import nesting_evidence
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_ISO = "http://purl.org/iso25964/skos-thes#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_TERMS = "http://purl.org/dc/terms/"
_LINK_KINDS = ("Generic", "Partitive", "Instantial")
_PREDICATES = {
    "type": ["http://www.w3.org/1999/02/22-rdf-syntax-ns#type"],
    "subclass": [f"{_RDFS}subClassOf"],
    "name": [f"{_SKOS}prefLabel"],
    "synonym": [f"{_SKOS}altLabel", f"{_SKOS}hiddenLabel"],
    "xl name": [f"{_XL}prefLabel"],
    "xl synonym": [f"{_XL}altLabel", f"{_XL}hiddenLabel"],
    "xl text": [f"{_XL}literalForm", "http://www.w3.org/1999/02/22-rdf-syntax-ns#value"],
    "label": [f"{_RDFS}label"],
    "description": [f"{_SKOS}definition", f"{_SKOS}scopeNote", f"{_TERMS}description"],
    "notation": [f"{_SKOS}notation"],
    "broader": [f"{_SKOS}broader", *(f"{_ISO}broader{kind}" for kind in _LINK_KINDS)],
    "narrower": [f"{_SKOS}narrower", *(f"{_ISO}narrower{kind}" for kind in _LINK_KINDS)],
    "far broader": [f"{_SKOS}broaderTransitive"],
    "far narrower": [f"{_SKOS}narrowerTransitive"],
    "top": [f"{_SKOS}topConceptOf"],
    "has top": [f"{_SKOS}hasTopConcept"],
    "successor": [f"{_TERMS}isReplacedBy"],
    "predecessor": [f"{_TERMS}replaces"],
}
_ROLES = {predicate: role for role, predicates in _PREDICATES.items() for predicate in predicates}
_OWL_ADVICE = " It has the classes of an ontology: give its OBO release, or convert it to OBO, as ROBOT can."
_MAX_SUBCLASS_DEPTH = 8
_NOT_CONCEPTS = {f"{_SKOS}{kind}" for kind in ("ConceptScheme", "Collection", "OrderedCollection")}


@lru_cache(1024)
def _role(predicate: str) -> str | None:
    """OWL has `deprecated`, and vocabularies such as PhySH have one of their own."""
    return "deprecated" if predicate.endswith(("#deprecated", "/deprecated")) else _ROLES.get(predicate)


def read_skos(syntax: str, file: Location, language: str | None) -> Taxonomy:
    from hmltc.data.taxonomy.formats.rdf import read_statements

    statements = read_statements(file, syntax, _role)
    scheme = _Scheme(statements)
    if not scheme.concepts:
        advice = _OWL_ADVICE if statements["subclass"] else ""
        raise InputError(
            f"{file} is {syntax}, but has no skos:Concept, so it is not a SKOS vocabulary.{advice}"
        )
    builder = TaxonomyBuilder(file)
    tags = (tag for concept in scheme.concepts for _, tag in scheme.names(concept))
    ranks = rank_languages(file, tags, language)
    for concept in sorted(scheme.concepts):
        builder.add(scheme.topic(concept, ranks))
    for concept, successors in scheme.retired().items():
        builder.retire(scheme.id(concept), map(scheme.id, successors))
    if note := scheme.flatness_note():
        builder.problems.append(note)
    return builder.build()


class _Scheme:
    def __init__(self, statements: dict[str, dict[str, list[tuple[str, str]]]]) -> None:
        self._statements = statements
        self._parents = self._links("broader", "narrower") or self._links("far broader", "far narrower")
        self.concepts = self._find_concepts()

    def _values(self, role: str, subject: str) -> list[str]:
        return [value for value, _ in self._statements[role].get(subject, ())]

    def _links(self, role: str, inverse: str) -> dict[str, set[str]]:
        links = defaultdict(
            set, {subject: set(self._values(role, subject)) for subject in self._statements[role]}
        )
        for subject in self._statements[inverse]:
            for value in self._values(inverse, subject):
                links[value].add(subject)
        return links

    def _find_concepts(self) -> set[str]:
        """Those typed so, and those with a name that take part in a link which only concepts can."""
        classes = {f"{_SKOS}Concept"}
        for _ in range(_MAX_SUBCLASS_DEPTH):
            classes |= {
                c for c in self._statements["subclass"] if classes.intersection(self._values("subclass", c))
            }
        typed = {s for s in self._statements["type"] if classes.intersection(self._values("type", s))}
        linked = set(self._parents).union(*self._parents.values(), self._links("top", "has top"))
        named = (subject for subject in linked - typed if self.names(subject))
        return typed | {
            subject for subject in named if _NOT_CONCEPTS.isdisjoint(self._values("type", subject))
        }

    def _texts(self, role: str, subject: str) -> list[tuple[str, str]]:
        """A label or a note is a literal, or a resource that holds one."""
        held = self._statements["xl text"]
        given = self._statements[role].get(subject, [])
        direct = [text for value in given for text in held.get(value[0], [value])]
        reified = [text for label in self._values(f"xl {role}", subject) for text in held.get(label, [])]
        return [text for text in direct + reified if text[0] and not text[0].startswith("_:")]

    def names(self, concept: str) -> list[tuple[str, str]]:
        return self._texts("name", concept) or self._texts("label", concept)

    def id(self, concept: str) -> str:
        """A blank node has no IRI, and its label in the file changes with each parse."""
        if not concept.startswith("_:"):
            return concept
        return min(
            self._values("notation", concept) or [name for name, _ in self.names(concept)] or [concept]
        )

    def topic(self, concept: str, ranks: dict[str, int]) -> Topic:
        names = sorted(self.names(concept), key=lambda name: (ranks[name[1]], name[0]))
        notations = self._values("notation", concept)
        notes = self._texts("description", concept)
        language = min(
            (tag for _, tag in notes), key=lambda tag: (ranks.get(tag, len(ranks)), tag), default=""
        )
        return Topic(
            self.id(concept),
            names[0][0] if names else min(notations, default=""),
            tuple(map(self.id, self._parents.get(concept, ()))),
            " ".join(sorted({note for note, tag in notes if tag == language})),
            tuple(name for name, _ in names + self._texts("synonym", concept)),
            tuple(filter(None, notations)),
        )

    def retired(self) -> dict[str, set[str]]:
        """Publishers often take the type away from a concept that they retire, so any resource counts."""
        successors = self._links("successor", "predecessor")
        flags = {
            s: self._values("deprecated", s)[0].lower() in ("true", "1")
            for s in self._statements["deprecated"]
        }
        marked = {
            s for s, flag in flags.items() if flag and (s in self.concepts or not self._is_no_concept(s))
        }
        replaced = {s for s in self._statements["successor"] if s in self.concepts and flags.get(s, True)}
        gone = {s for s, new in successors.items() if s not in self.concepts and new & self.concepts}
        return {concept: successors.get(concept, set()) for concept in marked | replaced | gone}

    def flatness_note(self) -> str | None:
        """A warning if no concept has a broader one, although the notations look nested."""
        if self._parents:
            return None
        notations = sorted({code for concept in self.concepts for code in self._values("notation", concept)})
        evidence = nesting_evidence(notations)
        return (
            evidence and f"The list is read as flat, although {evidence}. Link the concepts by skos:broader."
        )

    def _is_no_concept(self, subject: str) -> bool:
        kinds = self._values("type", subject)
        return any(kind in _NOT_CONCEPTS or kind.endswith(("Property", "#Class")) for kind in kinds)
