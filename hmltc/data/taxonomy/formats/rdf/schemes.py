"""Which of a file's concepts make the vocabulary, when it also holds those of other schemes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.taxonomy.formats.rdf.concepts import parent_role
from hmltc.data.taxonomy.formats.rdf.graph import Graph

_SCHEMES_SHOWN = 8
_NAMESPACE = re.compile(r".*[/#](?=[^/#])")

_Members = dict[str, set[str]]  # the concepts of each scheme


def choose_concepts(
    file: Location, graph: Graph, concepts: set[str], wanted: str | None, problems: list[str]
) -> set[str]:
    """Those of the wanted scheme. By default, those of every scheme that is more than a target of mappings."""
    stated = _stated_members(graph, concepts)
    members = _with_namespaces(stated, concepts)
    if wanted:
        schemes = [scheme for scheme in members if _comparable(scheme) == _comparable(wanted)]
        if not schemes:
            raise UsageError(
                f"{file} has no concept in the scheme {wanted}. It has: {_listed(members, members)}."
            )
        chosen = set().union(*(stated.get(scheme) or members[scheme] for scheme in schemes))
        if unplaced := set().union(*(members[scheme] for scheme in schemes)) - chosen:
            problems.append(
                f"Concepts that name no scheme are left out, such as {min(unplaced)}: {len(unplaced):,}."
            )
        return chosen

    targets = _mapping_targets(graph, concepts, stated)
    own = [scheme for scheme, uris in members.items() if not uris <= targets] or list(members)
    chosen = set().union(*(members[scheme] for scheme in own))
    if stated:  # Then a target that names no scheme is foreign, even if another of its namespace is in use.
        chosen -= targets.difference(*(members[scheme] for scheme in stated))
    if left_out := concepts - chosen:
        problems.append(
            f"Concepts of other vocabularies, which are only the targets of mappings, are left out, such as "
            f"{min(left_out)}: {len(left_out):,}. To read one of those schemes, name it with --concept-scheme."
        )
    several = [scheme for scheme in own if scheme in stated]
    if len(several) > 1 and all(len(members[scheme]) < len(chosen) for scheme in several):
        problems.append(
            f"The concepts of {len(several):,} schemes are read together: {_listed(several, members)}. "
            "To read only one, name it with --concept-scheme."
        )
    return chosen


def _stated_members(graph: Graph, concepts: set[str]) -> _Members:
    """Many files name only a scheme's top concepts, so a concept that names no scheme is in those of its parents."""
    members: _Members = defaultdict(set)
    for uri, scheme in graph.pairs("scheme", "top of"):
        if uri in concepts:
            members[scheme].add(uri)
    unplaced = concepts.difference(*members.values())
    if not members or not unplaced:
        return members
    children = defaultdict(list)
    for child, parent in graph.pairs(parent_role(graph)):
        if child in unplaced:
            children[parent].append(child)
    for uris in members.values():
        level = uris
        while level := {child for uri in level for child in children.get(uri, ())} - uris:
            uris |= level
    return members


def _with_namespaces(stated: _Members, concepts: set[str]) -> _Members:
    """A concept in no scheme joins the one whose concepts share its namespace. Else that is its scheme, as in GND."""
    unplaced = concepts.difference(*stated.values())
    if not unplaced:
        return stated
    schemes = defaultdict(list)
    for scheme, uris in stated.items():
        for namespace in set(map(_namespace, uris)):
            schemes[namespace].append(scheme)
    members = defaultdict(set, {scheme: set(uris) for scheme, uris in stated.items()})
    for uri in unplaced:
        namespace = _namespace(uri)
        sharing = schemes.get(namespace, [])
        members[sharing[0] if len(sharing) == 1 else namespace].add(uri)
    return members


def _mapping_targets(graph: Graph, concepts: set[str], stated: _Members) -> set[str]:
    """With the concepts above them. Of a mapping that is stated both ways, the side that names no scheme."""
    sources = set()
    targets = set()
    for source, target in graph.pairs("mapping"):
        if source in concepts and target in concepts:
            sources.add(source)
            targets.add(target)
    level = targets
    while level:
        level = {parent for child, parent in graph.pairs(parent_role(graph)) if child in level} - targets
        targets = targets | level
    if stated:
        sources = set().union(*(sources & uris for uris in stated.values()))
    return targets - sources


def _namespace(uri: str) -> str:
    found = _NAMESPACE.match(uri)
    return found[0] if found else ""


def _comparable(scheme: str) -> str:
    return scheme.strip("<> ").replace("https://", "http://").rstrip("/#")


def _listed(schemes: Collection[str], members: _Members) -> str:
    sizes = Counter({scheme: len(members[scheme]) for scheme in sorted(schemes)})
    shown = [f"{scheme or 'no scheme'} ({size:,})" for scheme, size in sizes.most_common(_SCHEMES_SHOWN)]
    return ", ".join(shown) + (", …" if len(sizes) > len(shown) else "")
