"""MeSH's descriptor XML, as the U.S. National Library of Medicine publishes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.elements import text_at, texts_at
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_URI = "http://id.nlm.nih.gov/mesh/"
_KINDS = {"1": "topic", "2": "genre", "3": "topic", "4": "place"}  # by DescriptorClass


class Descriptor(NamedTuple):
    line: int
    topic: Topic
    tree_numbers: list[str]


def is_mesh(head: str) -> bool:
    return first_names(head)[:1] in (["DescriptorRecordSet"], ["DescriptorRecord"])


def read_mesh(file: Location, language: str | None) -> Taxonomy:
    descriptors = []
    for line, record in read_elements(file, lambda path: path[-1] == "DescriptorRecord"):
        topic = _topic(record)
        if not topic.id:
            raise InputError(f"{file}, line {line}: the descriptor has no DescriptorUI.")
        descriptors.append(Descriptor(line, topic, texts_at(record, "TreeNumberList/TreeNumber")))
    builder = TaxonomyBuilder(file)
    add_descriptors(builder, descriptors)
    # Two descriptors may lie above each other in different branches.
    return builder.build(break_cycles=True)


def _topic(record: Element) -> Topic:
    scope_note = text_at(record, "ConceptList/Concept[@PreferredConceptYN='Y']/ScopeNote")
    return Topic(
        id=text_at(record, "DescriptorUI"),
        name=text_at(record, "DescriptorName/String"),
        description=scope_note or text_at(record, "ConceptList/Concept/ScopeNote"),
        other_names=tuple(texts_at(record, "ConceptList/Concept/TermList/Term/String")),
        kind=_KINDS.get(record.get("DescriptorClass", ""), ""),
    )


def add_descriptors(builder: TaxonomyBuilder, descriptors: Sequence[Descriptor]) -> None:
    """One topic for each descriptor, below those that own the tree numbers above its own."""
    owners = {number: descriptor.topic.id for descriptor in descriptors for number in descriptor.tree_numbers}
    for line, topic, numbers in descriptors:
        parents = [parent for number in numbers for parent in _parents(number, owners)]
        other_ids = (_URI + topic.id, *numbers)
        builder.add(replace(topic, parents=(*topic.parents, *parents), other_ids=other_ids), line)


def _parents(tree_number: str, owners: Mapping[str, str]) -> Iterator[str]:
    """The nearest descriptor above. A number that the file lacks comes as it is, and so gets a warning."""
    above = tree_number.rpartition(".")[0]
    if above and above not in owners:
        yield above
    while above and above not in owners:
        above = above.rpartition(".")[0]
    if above:
        yield owners[above]
