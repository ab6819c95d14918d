"""What differs between two versions of a taxonomy. Topics are matched by id."""

from typing import TypedDict

from hmltc.data.taxonomy.tree import Taxonomy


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
