"""Two versions of a taxonomy: which topics are the same, and what differs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pyarrow as pa

from hmltc.data.taxonomy.columns import GIVEN, grouped, owners, python_strings, with_parent_ids
from hmltc.data.taxonomy.identifiers import authority_file, local_part, spellings
from hmltc.data.taxonomy.names import folded, is_uri
from hmltc.data.taxonomy.tree import Taxonomy, Topic


class NamedTopic(TypedDict):
    id: str
    name: str


class AddedTopic(NamedTopic):
    parents: list[str]


class RemovedTopic(NamedTopic):
    replaced_by: list[str]


class RenamedTopic(NamedTopic):
    old_name: str


class MovedTopic(NamedTopic):
    parents: list[str]
    old_parents: list[str]


class TaxonomyChanges(TypedDict):
    added: list[AddedTopic]
    removed: list[RemovedTopic]
    renamed: list[RenamedTopic]
    moved: list[MovedTopic]


def with_ids_of(earlier: Taxonomy, newer: Taxonomy) -> Taxonomy:
    """The newer version, with the earlier id wherever the two spell one identifier differently.

    A model, its index and its corrections know a topic as `gnd:4047704-6`, where GND's own file has a URI.
    """
    by_key = defaultdict(list)
    for topic in _unmatched_topics(earlier, newer):
        for key in _keys(topic):
            by_key[key].append(topic)
    if not by_key:
        return newer

    new_ids: dict[str, str] = {}
    merged: dict[str, str] = {}  # Of several earlier topics that are now one, all but one are retired.
    for topic in _unmatched_topics(newer, earlier):
        matches = [old for key in _keys(topic) for old in by_key.get(key, ()) if old.id not in merged]
        if matches:
            new_ids[topic.id] = min(matches, key=lambda old: folded(old.name) != folded(topic.name)).id
            merged.update((old.id, new_ids[topic.id]) for old in matches)
    for retired in newer.replaced:
        for key in _keys(Topic(retired, "")):
            new_ids.update((retired, old.id) for old in by_key.get(key, ())[:1] if old.id not in merged)
    if not new_ids:
        return newer

    replaced = {
        new_ids.get(old, old): [new_ids.get(id_, id_) for id_ in ids] for old, ids in newer.replaced.items()
    }
    replaced |= {old: [kept] for old, kept in merged.items() if old != kept}
    ids = pa.array([new_ids.get(id_, id_) for id_ in python_strings(newer.id_array)], pa.string())
    others = newer.other_ids_array
    rows = np.concatenate([np.arange(len(newer)), owners(others)])
    other_ids = grouped(rows, pa.concat_arrays([newer.id_array, others.flatten()]), len(newer))
    table = with_parent_ids(newer.table, ids)
    table = table.set_column(GIVEN.get_field_index("id"), "id", ids)
    table = table.set_column(GIVEN.get_field_index("other_ids"), "other_ids", other_ids)
    respelled = Taxonomy.from_table(table, replaced, newer.problems)
    respelled.language = newer.language
    respelled.concept_scheme = newer.concept_scheme
    return respelled


def _unmatched_topics(taxonomy: Taxonomy, other: Taxonomy) -> Iterator[Topic]:
    """The topics of `taxonomy` whose ids `other` does not know."""
    is_missing = other.columns(taxonomy.id_array) < 0
    for row in taxonomy.table.select(["id", "name", "other_ids"]).filter(is_missing).to_pylist():
        if row["id"] not in other.replaced:
            yield Topic(row["id"], row["name"], other_ids=tuple(row["other_ids"]))


def _keys(topic: Topic) -> Iterator[str]:
    """An identifier that tells its scheme is a key by itself. A bare number is one only together with the name."""
    for identifier in (topic.id, *topic.other_ids):
        if is_uri(identifier) or authority_file(identifier):
            yield spellings(identifier)[0]
        yield f"{local_part(identifier)} {folded(topic.name)}"


def find_changes(old: Taxonomy, new: Taxonomy) -> TaxonomyChanges:
    changes = TaxonomyChanges(added=[], removed=[], renamed=[], moved=[])
    for topic in new:
        if topic.id not in old:
            changes["added"].append(AddedTopic(id=topic.id, name=topic.name, parents=list(topic.parents)))
    for was in old:
        if was.id not in new:
            successors = list(new.replaced.get(was.id, ()))
            changes["removed"].append(RemovedTopic(id=was.id, name=was.name, replaced_by=successors))
            continue
        now = new[was.id]
        if was.name != now.name:
            changes["renamed"].append(RenamedTopic(id=now.id, name=now.name, old_name=was.name))
        if was.parents != now.parents:
            changes["moved"].append(
                MovedTopic(id=now.id, name=now.name, parents=list(now.parents), old_parents=list(was.parents))
            )
    return changes
