"""Vocabularies in RDF: SKOS, MADS/RDF, GND's ontology and MeSH RDF, in any syntax."""

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.taxonomy.columns import MAX_TOPICS
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder, too_many_topics
from hmltc.data.taxonomy.formats.languages import rank_languages
from hmltc.data.taxonomy.formats.rdf.concepts import (
    concept_topic,
    find_concepts,
    find_retired,
    find_subdivisions,
    name_languages,
    parent_role,
    topic_id,
)
from hmltc.data.taxonomy.formats.rdf.graph import Graph, temporary_graph
from hmltc.data.taxonomy.formats.rdf.mesh import add_mesh, find_descriptors
from hmltc.data.taxonomy.formats.rdf.schemes import choose_concepts
from hmltc.data.taxonomy.formats.tables.nesting import nesting_evidence
from hmltc.data.taxonomy.identifiers import authority_file
from hmltc.data.taxonomy.tree import Taxonomy

_OWL_ADVICE = " It has the classes of an ontology: give its OBO release, or convert it to OBO, as ROBOT can."
_MOST_MENDED_BY_HAND = 10_000  # concepts


def read_rdf(
    syntax: str, file: Location, language: str | None, concept_scheme: str | None = None
) -> Taxonomy:
    from hmltc.data.taxonomy.formats.rdf.parsing import read_statements

    builder = TaxonomyBuilder(file)
    with temporary_graph(read_statements(file, syntax)) as graph:
        found = find_concepts(graph)
        if not found:
            advice = _OWL_ADVICE if "subclass" in graph.roles else ""
            raise InputError(
                f"{file} is {syntax}, but has no skos:Concept, and no heading of GND, MADS/RDF or MeSH. "
                f"So it is not a SKOS vocabulary, nor another that hmltc reads.{advice}"
            )
        chosen = choose_concepts(file, graph, found, concept_scheme, builder.problems)
        if subdivisions := chosen & find_subdivisions(graph):
            builder.problems.append(
                f"Subdivisions, which are no headings by themselves, are left out: {len(subdivisions):,}."
            )
            chosen -= subdivisions
        if len(chosen) > MAX_TOPICS:
            raise too_many_topics(file)
        descriptors = chosen & find_descriptors(graph)
        add_mesh(builder, graph, sorted(descriptors))
        _add_concepts(builder, graph, chosen - descriptors, left_out=found - chosen, language=language)
    # An authority file or a large thesaurus has a few cycles, which its users cannot mend.
    is_published = len(chosen) > _MOST_MENDED_BY_HAND or descriptors or any(map(authority_file, chosen))
    del found, chosen  # The builder needs the memory.
    return builder.build(break_cycles=bool(is_published))


def _add_concepts(
    builder: TaxonomyBuilder, graph: Graph, concepts: set[str], left_out: set[str], language: str | None
) -> None:
    ranks = rank_languages(builder.file, name_languages(graph, concepts), language)
    uncoded = 0
    for uri in sorted(concepts):
        topic = concept_topic(graph, uri, ranks, left_out)
        builder.add(topic)
        uncoded += "--" in topic.name and not topic.heading and authority_file(uri) == "lcsh"
    for uri, successors in find_retired(graph, concepts).items():
        if uri not in left_out:
            builder.retire(topic_id(graph, uri), (topic_id(graph, successor) for successor in successors))
    if uncoded:
        builder.problems.append(
            f"The file does not say which subdivisions are places or forms, so MARC exports will code those as $x, "
            f"in {uncoded:,} headings. LCSH's MADS/RDF and MARC files do say."
        )
    if parent_role(graph) not in graph.roles:
        notations = sorted({notation for uri, notation in graph.pairs("notation") if uri in concepts})
        if evidence := nesting_evidence(notations):
            builder.problems.append(
                f"The list is read as flat, although {evidence}. Link the concepts by skos:broader."
            )
