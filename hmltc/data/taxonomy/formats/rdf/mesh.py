"""MeSH RDF's descriptors, as the same topics that its XML gives."""

from collections.abc import Iterable

from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.mesh import Descriptor, add_descriptors
from hmltc.data.taxonomy.formats.rdf.graph import Graph, Resource
from hmltc.data.taxonomy.formats.rdf.roles import PREFIXES
from hmltc.data.taxonomy.tree import Topic

DESCRIPTOR_KINDS = {
    PREFIXES["meshv"] + "TopicalDescriptor": "topic",
    PREFIXES["meshv"] + "CheckTag": "topic",
    PREFIXES["meshv"] + "PublicationType": "genre",
    PREFIXES["meshv"] + "GeographicalDescriptor": "place",
}


def find_descriptors(graph: Graph) -> set[str]:
    return {uri for uri, type_ in graph.pairs("type") if type_ in DESCRIPTOR_KINDS}


def add_mesh(builder: TaxonomyBuilder, graph: Graph, uris: Iterable[str]) -> None:
    """The file keeps the descriptors and tree numbers of earlier years, and marks them as not active."""
    inactive = {uri for uri, flag in graph.pairs("active") if flag in ("false", "0")}
    descriptors = []
    for uri in uris:
        if uri in inactive:
            builder.retire(_code(uri), ())
            continue
        descriptor = graph[uri]
        numbers = [_code(number) for number in descriptor.values("tree number") if number not in inactive]
        descriptors.append(Descriptor(0, _topic(descriptor), numbers))
    add_descriptors(builder, descriptors)


def _topic(descriptor: Resource) -> Topic:
    concepts = descriptor.follow("preferred concept") + descriptor.follow("concept")
    terms = [term for concept in concepts for term in concept.follow("term")]
    types = descriptor.values("type")
    return Topic(
        id=_code(descriptor.uri),
        name=descriptor.value("label"),
        parents=tuple(map(_code, descriptor.values("broader"))),
        description=next(filter(None, (concept.value("description") for concept in concepts)), ""),
        other_names=tuple(name for term in terms for name in term.values("synonym")),
        kind=next(DESCRIPTOR_KINDS[type_] for type_ in types if type_ in DESCRIPTOR_KINDS),
    )


def _code(uri: str) -> str:
    """The end of a URI such as `http://id.nlm.nih.gov/mesh/2025/D005123`, which is the same every year."""
    return uri.rpartition("/")[2]
