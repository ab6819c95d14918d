"""Which resources of a graph are concepts, which of those are retired, and the topic that each one gives."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from hmltc.data.taxonomy.formats.rdf.graph import Graph, Resource, Text
from hmltc.data.taxonomy.formats.rdf.headings import kind_and_heading
from hmltc.data.taxonomy.formats.rdf.mesh import DESCRIPTOR_KINDS
from hmltc.data.taxonomy.formats.rdf.roles import GND_NAME_ROLES, NAME_ROLES, PREFIXES
from hmltc.data.taxonomy.tree import Topic

_SKOS = PREFIXES["skos"]
_MADS = PREFIXES["madsrdf"]
_NOT_CONCEPTS = {f"{_SKOS}{kind}" for kind in ("ConceptScheme", "Collection", "OrderedCollection")}
_MAX_SUBCLASS_DEPTH = 8


def parent_role(graph: Graph) -> str:
    """Transitive links skip levels, so they count only in a file that has no others."""
    return "broader" if "broader" in graph.roles else "ancestor"


def find_concepts(graph: Graph) -> set[str]:
    """Those typed so, and those with a name that take part in a link which only concepts can."""
    classes = {f"{_SKOS}Concept", *DESCRIPTOR_KINDS}
    subclasses = list(graph.pairs("subclass"))
    for _ in range(_MAX_SUBCLASS_DEPTH):
        classes |= {subclass for subclass, above in subclasses if above in classes}
    concepts = {uri for uri, _ in graph.pairs(*GND_NAME_ROLES)}
    authorities = set()
    for uri, type_ in graph.pairs("type"):
        if type_ in classes:
            concepts.add(uri)
        elif type_ == f"{_MADS}Authority" and not uri.startswith("_:"):
            authorities.add(uri)
    # MADS/RDF types each part of a subdivided heading as an authority, wherever that part is defined.
    parts = authorities.intersection(uri for _, uri in graph.pairs("first"))
    parts.difference_update(uri for uri, _ in graph.pairs("scheme"))
    concepts |= authorities - parts

    linked = {uri for link in graph.pairs(parent_role(graph)) for uri in link if uri not in concepts}
    linked.update(uri for uri, _ in graph.pairs("top of") if uri not in concepts)
    for uri in linked:
        resource = graph[uri]
        if _names(resource) and _NOT_CONCEPTS.isdisjoint(resource.values("type")):
            concepts.add(uri)
    return concepts


def find_subdivisions(graph: Graph) -> set[str]:
    """The records of LCSH that may only follow a heading, such as `--History`."""
    collections = graph.pairs("collection")
    subdivisions = {uri for uri, collection in collections if collection.endswith("Subdivisions")}
    return subdivisions | {uri for uri, key in graph.pairs("marc key") if key.startswith(("18", "78"))}


def find_retired(graph: Graph, concepts: Collection[str]) -> dict[str, set[str]]:
    """Each with its successors. Publishers often take the type away from a concept that they retire."""
    successors = defaultdict(set)
    for old, new in graph.pairs("successor", "replaced by"):
        successors[old].add(new)
    is_deprecated = {uri: flag.strip().lower() in ("true", "1") for uri, flag in graph.pairs("deprecated")}
    retired = {
        uri
        for uri, flag in is_deprecated.items()
        if flag and (uri in concepts or _may_be_concept(graph[uri]))
    }
    retired.update(
        uri for uri, _ in graph.pairs("successor") if uri in concepts and is_deprecated.get(uri, True)
    )
    retired.update(
        uri for uri, new in successors.items() if uri not in concepts and any(n in concepts for n in new)
    )
    return {uri: successors.get(uri, set()) for uri in retired}


def _may_be_concept(resource: Resource) -> bool:
    types = resource.values("type")
    return not any(type_ in _NOT_CONCEPTS or type_.endswith(("Property", "#Class")) for type_ in types)


def name_languages(graph: Graph, concepts: Collection[str]) -> Iterator[str]:
    """The language of each name of these concepts."""
    unnamed = set(concepts)
    for uri, language in graph.languages(*NAME_ROLES):
        if language is not None and uri in concepts:
            unnamed.discard(uri)
            yield language
    for uri in unnamed:  # Their names are resources, or plain labels.
        yield from (name.language for name in _names(graph[uri]))


def _names(concept: Resource) -> list[Text]:
    names = [name for role in NAME_ROLES if role in concept.roles for name in concept.texts(role)]
    return names or concept.texts("label")


def topic_id(graph: Graph, uri: str) -> str:
    """A blank node has no IRI, and its label changes each time that the file is read."""
    if not uri.startswith("_:"):
        return uri
    concept = graph[uri]
    return min(concept.values("notation") or [name.text for name in _names(concept)] or [uri])


def concept_topic(graph: Graph, uri: str, ranks: Mapping[str, int], left_out: Collection[str]) -> Topic:
    """`ranks` orders the languages. Links to the concepts that are `left_out` go too."""

    def by_language(text: Text) -> tuple[int, str, str]:
        return ranks.get(text.language, len(ranks)), text.language, text.text

    concept = graph[uri]
    names = sorted(_names(concept), key=by_language)
    notes = sorted(set(concept.texts("description")), key=by_language)
    notations = concept.values("notation")
    name = names[0].text if names else min(notations, default="")
    parents = [parent for parent in concept.values(parent_role(graph)) if parent not in left_out]
    kind, heading = kind_and_heading(concept, name)
    return Topic(
        id=topic_id(graph, uri),
        name=name,
        parents=tuple(topic_id(graph, parent) for parent in parents),
        description=" ".join(note.text for note in notes if note.language == notes[0].language),
        other_names=tuple(other.text for other in names[1:] + concept.texts("synonym")),
        other_ids=tuple(notations),
        kind=kind,
        heading=heading,
    )
