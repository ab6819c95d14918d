"""`hmltc taxonomy`."""

from collections import Counter
from typing import Any

import numpy as np

from hmltc.errors import UsageError
from hmltc.storage import PathLike
from hmltc.taxonomy import Taxonomy
from hmltc.taxonomy.changes import changes
from hmltc.taxonomy.formats import FORMATS, find_format
from hmltc.taxonomy.labels import LabelResolver


def describe_taxonomy(
    file: PathLike, *, diff: "PathLike | None" = None, language: str | None = None, under: str | None = None
) -> dict[str, Any]:
    """A taxonomy's size, depth, problems and tree. With `diff`, what changed in that newer version.

    `under` is a label: the tree is then that of its topic alone.
    """
    if diff and under:
        raise UsageError("under chooses a part of the tree, and diff shows no tree. Give one of them.")
    place, format_ = find_format(file)
    taxonomy = FORMATS[format_].read(place, language)
    summary = {"file": str(place), "format": format_} | _figures(taxonomy)
    if diff:
        newer = Taxonomy.load(diff, language)
        return summary | {"newer": _figures(newer)} | changes(taxonomy, newer)
    return summary | {"tree": _tree(taxonomy, under)}


def _figures(taxonomy: Taxonomy) -> dict[str, Any]:
    return {
        "topics": len(taxonomy),
        "depth": taxonomy.depth,
        "by_level": np.bincount(taxonomy.levels)[1:].tolist(),
        "leaves": int(taxonomy.is_leaf.sum()),
        "several_parents": sum(len(topic.parents) > 1 for topic in taxonomy),
        "repeated_names": sum(count > 1 for count in Counter(topic.name for topic in taxonomy).values()),
        "retired": len(taxonomy.replaced),
        "fingerprint": taxonomy.fingerprint,
        "problems": list(taxonomy.problems),
    }


def _tree(taxonomy: Taxonomy, under: str | None) -> list[dict[str, Any]]:
    below = taxonomy.lineage.sum(axis=0) - 1
    chosen = np.arange(len(taxonomy))
    if under:
        resolver = LabelResolver(taxonomy)
        if not (tops := resolver.topics(under)):
            raise UsageError(f"No single topic is called {resolver.explain(under)}.")
        chosen = np.flatnonzero(taxonomy.lineage[:, [taxonomy.column[top] for top in tops]].sum(axis=1))
    topics = ((taxonomy.topics[column], int(below[column])) for column in chosen)
    return [{"id": t.id, "name": t.name, "parents": list(t.parents), "below": count} for t, count in topics]
