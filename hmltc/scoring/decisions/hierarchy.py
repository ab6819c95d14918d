"""Ancestors, descendants and rankings within a batch's sparse papers × topics matrix.

A matrix is *closed* if, with each entry, its row has entries for all the topic's ancestors.
"""

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import from_entries, longest_row, select, with_values
from hmltc.scoring.decisions import kernels


def closure(matrix: sparse.csr_array, taxonomy: Taxonomy) -> sparse.csr_array:
    """The closed matrix whose values are the positions of the entries in `matrix`, or -1 for added ones."""
    scratch = np.zeros((2, len(taxonomy)), np.uint32)
    starts, columns, sources = kernels.add_ancestors(*_structure(matrix), *_links(taxonomy), *scratch)
    closed = from_entries(sources, columns, starts, len(taxonomy))
    closed.sort_indices()
    return closed


def with_ancestors(matrix: sparse.csr_array, taxonomy: Taxonomy) -> sparse.csr_array:
    """The closed float32 matrix in which each topic has the greatest value of itself and its descendants."""
    return fill_closure(closure(matrix, taxonomy), matrix.data, taxonomy)


def fill_closure(closed: sparse.csr_array, values: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_array:
    """`with_ancestors`, from the `closure` of a matrix that has these values."""
    raised = np.append(values, np.float32(0)).astype(np.float32, copy=False)[closed.data]
    scratch = np.zeros(len(taxonomy), np.float32)
    kernels.raise_closed(*_structure(closed), raised, *_links(taxonomy), scratch)
    return with_values(closed, raised)


def has_marked_descendant(closed: sparse.csr_array, is_marked: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """For each entry, whether its row has a marked entry below it."""
    result = np.zeros(closed.nnz, dtype=bool)
    scratch = np.zeros(len(taxonomy), np.uint32)
    kernels.find_marked_below(*_structure(closed), is_marked, *_links(taxonomy), scratch, result)
    return result


def most_specific(marks: sparse.csr_array, taxonomy: Taxonomy) -> sparse.csr_array:
    """Of each row's marked topics, those that have no marked descendant, as booleans."""
    closed = closure(select(marks, marks.data != 0), taxonomy)
    is_marked = closed.data >= 0
    is_lowest = is_marked & ~has_marked_descendant(closed, is_marked, taxonomy)
    return select(with_values(closed, is_lowest), is_lowest)


def raise_dense(scores: np.ndarray, taxonomy: Taxonomy) -> None:
    """Raise a dense float32 matrix in place, so that no topic outscores its parents."""
    kernels.raise_dense(scores, *_downward_links(taxonomy), np.empty(len(taxonomy), np.float32))


def prune_dense(
    probabilities: np.ndarray,
    rank_offsets: np.ndarray,
    thresholds: np.ndarray,
    taxonomy: Taxonomy,
    *,
    floor: float,
    most_above_floor: int,
    places: int,
) -> tuple[sparse.csr_array, np.ndarray]:
    """The closed matrix of the raised scores that `Decider.prune_dense` keeps, and their rank scores."""
    values = np.empty(probabilities.size, np.float32)
    rank_scores = np.empty_like(values)
    columns = np.empty(probabilities.size + 1, np.int32)
    starts = np.zeros(len(probabilities) + 1, np.int32)
    kernels.prune_dense(
        read_only(probabilities.astype(np.float32, copy=False)),
        rank_offsets,
        thresholds.astype(np.float32),
        np.float32(floor),
        most_above_floor,
        min(int(places), len(taxonomy)),
        *_downward_links(taxonomy),
        *_links(taxonomy),
        (values, rank_scores, columns, starts),
    )
    kept = slice(starts[-1])  # Copied, so that the room for every cell is freed.
    matrix = from_entries(values[kept].copy(), columns[kept].copy(), starts, len(taxonomy))
    return matrix, rank_scores[kept].copy()


def rank_entries(
    matrix: sparse.csr_array,
    rank_scores: np.ndarray,
    taxonomy: Taxonomy,
    length: int,
    *,
    skip_relatives: bool,
) -> np.ndarray:
    """Papers × `length` entries by falling rank score, padded with -1. A score of -inf is never ranked.

    `skip_relatives` passes over the ancestors and descendants of the topics that are ranked already.
    """
    bits = np.require(rank_scores, np.float32, ["C_CONTIGUOUS", "WRITEABLE"]).view(np.int32)
    ranking = np.full((matrix.shape[0], length), -1, np.int32)
    scratch = np.zeros((3, len(taxonomy) + 1), np.uint32)
    tree = np.empty(2 * longest_row(matrix), np.int64)
    kernels.rank_entries(*_structure(matrix), bits, skip_relatives, *_links(taxonomy), scratch, tree, ranking)
    return ranking


def subtrees(roots: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """For each topic, whether it is one of these columns or lies below one."""
    is_inside = np.zeros(len(taxonomy), dtype=bool)
    frontier = roots
    while len(frontier):
        is_inside[frontier] = True
        children = np.unique(taxonomy.children[frontier].indices)
        frontier = children[~is_inside[children]]
    return is_inside


def _structure(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Always of the same types, since Numba compiles a kernel anew for each."""
    starts = np.require(matrix.indptr, np.int32, ["WRITEABLE"])
    columns = np.require(matrix.indices, np.int32, ["WRITEABLE"])
    return starts, columns.view(np.uint32)


def _links(taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    return _structure(taxonomy.parents)


def _downward_links(taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inner topics, and the structure of their children."""
    return np.flatnonzero(~taxonomy.is_leaf).astype(np.uint32), *_structure(taxonomy.children)
