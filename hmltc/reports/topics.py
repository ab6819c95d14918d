"""The taxonomy as the pages draw it: a tree, in which a topic stands under one of its parents."""

from typing import Any

from hmltc.taxonomy import Taxonomy, Topic


def tree_rows(taxonomy: Taxonomy) -> list[dict[str, Any]]:
    """A row per topic, parents first. `parent` is a row number, or -1 at the top."""
    levels = taxonomy.levels.tolist()

    def highest_parent(topic: Topic) -> int:
        return min((taxonomy.column[id_] for id_ in topic.parents), key=levels.__getitem__, default=-1)

    return [
        {"id": topic.id, "name": topic.name, "level": level, "parent": highest_parent(topic)}
        for topic, level in zip(taxonomy, levels, strict=True)
    ]
