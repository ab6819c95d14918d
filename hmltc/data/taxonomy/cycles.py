"""Leaving out the few links that make a cycle, where the user cannot be asked to mend them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from hmltc.data.taxonomy.columns import GIVEN, grouped, owners


def without_cycles(
    given: pa.RecordBatch, levels: np.ndarray | None = None
) -> tuple[pa.RecordBatch, list[str]]:
    """The topics without links that close a cycle, and a warning if there were any.

    A cycle loses a link whose parent lies lower than its child: by `levels`, or else by distance from the top.
    """
    count = len(given)
    parent_ids = given["parents"].flatten()
    children = owners(given["parents"])
    parents = pc.index_in(parent_ids, given["id"]).fill_null(-1).to_numpy()
    is_dropped = children == parents
    links = np.flatnonzero((parents >= 0) & ~is_dropped)
    graph = _graph(children[links], parents[links], count)
    _, components = connected_components(graph, connection="strong")
    inside = links[components[children[links]] == components[parents[links]]]

    problems = []
    if len(inside):
        levels = _distances_from_the_top(graph) if levels is None else levels
        ranks = np.argsort(np.lexsort([pc.rank(given["id"]).to_numpy(), levels]))
        closing = inside[_close_cycles(ranks[children[inside]], ranks[parents[inside]])]
        is_dropped[closing] = True
        problems.append(_warning(given["name"].take(children[closing]), given["name"].take(parents[closing])))
    kept = grouped(children[~is_dropped], parent_ids.filter(~is_dropped), count)
    return given.set_column(GIVEN.get_field_index("parents"), "parents", kept), problems


def _graph(children: np.ndarray, parents: np.ndarray, count: int) -> sparse.csr_array:
    links = (children.astype(np.int32), parents.astype(np.int32))
    return sparse.csr_array((np.ones(len(children)), links), shape=(count, count))


def _distances_from_the_top(graph: sparse.csr_array) -> np.ndarray:
    tops = np.flatnonzero(np.diff(graph.indptr) == 0)
    return dijkstra(graph.T, indices=tops, unweighted=True, min_only=True)


def _close_cycles(child_ranks: np.ndarray, parent_ranks: np.ndarray) -> np.ndarray:
    """Links to a parent of a lower rank cannot make a cycle. Each of the others is kept if it closes none."""
    nodes, numbers = np.unique([child_ranks, parent_ranks], return_inverse=True)
    children, parents = numbers.reshape(2, -1)
    is_dropped = parents > children
    doubtful = np.flatnonzero(is_dropped)
    for link in doubtful[np.lexsort([parents[doubtful], children[doubtful]])]:
        graph = _graph(children[~is_dropped], parents[~is_dropped], len(nodes))
        ancestors = breadth_first_order(graph, parents[link], return_predecessors=False)
        is_dropped[link] = children[link] in ancestors
    return is_dropped


def _warning(children: pa.StringArray, parents: pa.StringArray) -> str:
    pairs = sorted(set(zip(children.to_pylist(), parents.to_pylist(), strict=True)))
    child, parent = pairs[0]
    return f"Links that would make a cycle are left out, such as {child!r} under {parent!r}: {len(pairs):,}."
