"""The taxonomy as the pages draw it: a tree, in which a topic stands under one of its parents."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy

# A page holds every topic of a taxonomy up to this size. More would make it slow to open and to search.
MOST_TOPICS_SHOWN = 20_000


class TopicTree(TypedDict):
    rows: list[dict[str, Any]]  # parents first; `parent` is a row number, or -1 at the top
    known: int  # topics in the taxonomy
    used: int  # topics that have papers


def topic_tree(taxonomy: Taxonomy, papers: Mapping[str, int]) -> TopicTree:
    """The topics that a page holds: all of them, or in a large taxonomy those with the most papers.

    `papers` counts, by id, each topic's papers with those of its descendants.
    """
    columns = taxonomy.columns(pa.array(list(papers), pa.string()))
    counts = np.fromiter(papers.values(), np.int64)
    is_used = (columns >= 0) & (counts > 0)
    if len(taxonomy) <= MOST_TOPICS_SHOWN:
        shown = np.arange(len(taxonomy))
    else:
        # Parents have the lower columns and so win ties: no topic is shown without its ancestors.
        largest = np.lexsort((columns[is_used], -counts[is_used]))[:MOST_TOPICS_SHOWN]
        shown = np.sort(columns[is_used][largest])
    return {"rows": _rows(taxonomy, shown), "known": len(taxonomy), "used": int(is_used.sum())}


def topic_names(taxonomy: Taxonomy, ids: Sequence[str]) -> dict[str, str]:
    names = taxonomy.name_array.take(taxonomy.columns(pa.array(ids, pa.string())))
    return dict(zip(ids, names.to_pylist(), strict=True))


def _rows(taxonomy: Taxonomy, columns: np.ndarray) -> list[dict[str, Any]]:
    levels = taxonomy.levels[columns]
    children, parents = taxonomy.parents[columns][:, columns].nonzero()
    order = np.lexsort((parents, levels[parents], children))
    inner, first_links = np.unique(children[order], return_index=True)
    highest_parent = np.full(len(columns), -1)
    highest_parent[inner] = parents[order][first_links]
    fields = {
        "id": taxonomy.id_array.take(columns),
        "name": taxonomy.name_array.take(columns),
        "level": levels,
        "parent": highest_parent,
    }
    return pa.table(fields).to_pylist()
