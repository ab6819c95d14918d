"""What differs between two versions of a taxonomy. Topics are matched by id."""

from typing import Any

from hmltc.taxonomy.tree import Taxonomy


def changes(old: Taxonomy, new: Taxonomy) -> dict[str, list[dict[str, Any]]]:
    kept = [(topic, new[topic.id]) for topic in old if topic.id in new]
    return {
        "added": [{"id": t.id, "name": t.name, "parents": list(t.parents)} for t in new if t.id not in old],
        "removed": [
            {"id": t.id, "name": t.name, "replaced_by": list(new.replaced.get(t.id, ()))}
            for t in old
            if t.id not in new
        ],
        "renamed": [
            {"id": now.id, "name": now.name, "old_name": was.name}
            for was, now in kept
            if was.name != now.name
        ],
        "moved": [
            {"id": now.id, "name": now.name, "parents": list(now.parents), "old_parents": list(was.parents)}
            for was, now in kept
            if was.parents != now.parents
        ],
    }
