"""MeSH's descriptor XML, as the U.S. National Library of Medicine publishes it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.elements import text_at, texts_at
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_URI = "http://id.nlm.nih.gov/mesh/"
# By DescriptorClass. The other classes, topical descriptors and check tags, are topics.
_KINDS = {"2": "genre", "4": "place"}


def is_mesh(head: str) -> bool:
    return first_names(head)[:1] in (["DescriptorRecordSet"], ["DescriptorRecord"])


def read_mesh(file: Location, language: str | None) -> Taxonomy:
    """One topic for each descriptor, below those that own the tree numbers above its own."""
    descriptors = []
    owners: dict[str, str] = {}
    for line, record in read_elements(file, lambda path: path[-1] == "DescriptorRecord"):
        numbers = texts_at(record, "TreeNumberList/TreeNumber")
        topic = _topic(record, numbers)
        if not topic.id:
            raise InputError(f"{file}, line {line}: the descriptor has no DescriptorUI.")
        descriptors.append((line, topic, numbers))
        owners.update(dict.fromkeys(numbers, topic.id))

    builder = TaxonomyBuilder(file)
    for line, topic, numbers in descriptors:
        parents = tuple(parent for number in numbers for parent in _parents(number, owners))
        builder.add(replace(topic, parents=parents), line)
    # Two descriptors may lie above each other in different branches.
    return builder.build(break_cycles=True)


def _topic(record: Element, tree_numbers: list[str]) -> Topic:
    id_ = text_at(record, "DescriptorUI")
    scope_note = text_at(record, "ConceptList/Concept[@PreferredConceptYN='Y']/ScopeNote")
    return Topic(
        id=id_,
        name=text_at(record, "DescriptorName/String"),
        description=scope_note or text_at(record, "ConceptList/Concept/ScopeNote"),
        other_names=tuple(texts_at(record, "ConceptList/Concept/TermList/Term/String")),
        other_ids=(_URI + id_, *tree_numbers),
        kind=_KINDS.get(record.get("DescriptorClass", ""), ""),
    )


def _parents(tree_number: str, owners: Mapping[str, str]) -> Iterator[str]:
    """The nearest descriptor above. A number that the file lacks comes as it is, and so gets a warning."""
    above = tree_number.rpartition(".")[0]
    if above and above not in owners:
        yield above
    while above and above not in owners:
        above = above.rpartition(".")[0]
    if above:
        yield owners[above]
