"""DSpace's controlled vocabularies: nested `node` elements, of which the outermost is the vocabulary itself."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.elements import texts_at
from hmltc.data.taxonomy.names import one_line
from hmltc.data.taxonomy.tree import Taxonomy, Topic


class _Node(NamedTuple):
    line: int
    id: str  # may be empty
    name: str
    path: str
    note: str
    parent: "_Node | None"


def is_dspace(head: str) -> bool:
    return first_names(head)[:1] == ["node"]


def read_dspace(file: Location, language: str | None) -> Taxonomy:
    branches = read_elements(file, lambda path: len(path) > 1 and path[-1] == "node")
    nodes = [node for line, branch in branches for node in _nodes(file, line, branch, None)]

    # DSpace stores the path and not the id, so nothing makes a vocabulary's ids unique.
    names = defaultdict(set)
    for node in nodes:
        names[node.id].add(node.name)
    shared = {id_ for id_, found in names.items() if id_ and len(found) > 1}

    def id_of(node: _Node) -> str:
        return node.id if node.id and node.id not in shared else node.path

    builder = TaxonomyBuilder(file)
    for node in nodes:
        parents = (id_of(node.parent),) if node.parent else ()
        builder.add(Topic(id_of(node), node.name, parents, node.note), node.line)
    if shared:
        builder.problems.append(
            f"Ids that stand for several names, such as {min(shared)!r}: {len(shared):,}. "
            "Those topics have their paths for ids."
        )
    return builder.build(break_cycles=True)


def _nodes(file: Location, line: int, element: Element, parent: _Node | None) -> Iterator[_Node]:
    id_ = one_line(element.get("id", ""))
    name = one_line(element.get("label", "")) or id_
    if not name:
        raise InputError(f"{file}, line {line}: the node has neither a label nor an id.")
    path = f"{parent.path} > {name}" if parent else name
    node = _Node(line, id_, name, path, " ".join(texts_at(element, "hasNote")), parent)
    yield node
    for child in element.xpath("isComposedBy/node | node"):
        yield from _nodes(file, child.sourceline, child, node)
