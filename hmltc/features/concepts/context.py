"""Co-occurrence: which of a paper's concepts are paired, and the embeddings and features from the pairs."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.concepts.embeddings import as_directions, ppmi_embeddings
from hmltc.features.concepts.matcher import Matcher
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.csr import with_values
from hmltc.features.knn import nearest_rows
from hmltc.features.topk import top_k

KEY_CONCEPTS_SCHEMA = pa.schema([("concepts", pa.list_(pa.int32()))])
_ECON_NEIGHBOURS = 50
_ECON_COSINE = 0.5
_ECON_DIMENSIONS = 50
_NEIGHBOURS_SHOWN = 10


def key_concepts(papers: Papers, matcher: Matcher, weights: np.ndarray, limit: int) -> pa.Table:
    """Each paper's concepts of highest TF × weight, in rising order of their numbers. The limit bounds its pairs."""
    counts = matcher.counts(papers)
    scores = (1 + np.log(counts.data)) * weights.take(counts.indices)
    kept = top_k(with_values(counts, scores), limit)
    lists = pa.ListArray.from_arrays(kept.indptr, kept.indices)
    return pa.table([lists], schema=KEY_CONCEPTS_SCHEMA)


def embed(vocabulary: pa.Table, pairs: pa.Table, dimensions: int) -> tuple[Concepts, pa.Table]:
    """The concepts that are in some pair, with their vectors and neighbours, and the pairs by name."""
    rows = pairs["a"].to_numpy()
    columns = pairs["b"].to_numpy()
    papers = pairs["papers"].to_numpy().astype(np.float32)
    counts = sparse.csr_array((papers, (rows, columns)), shape=(len(vocabulary), len(vocabulary)))
    counts = counts.maximum(counts.T)  # A pair stays if either of its concepts kept it.
    paired = np.flatnonzero(np.diff(counts.indptr))
    table = vocabulary.take(paired)
    counts = counts[paired][:, paired]
    vectors = ppmi_embeddings(counts, dimensions).astype(np.float16)
    features = _neighbourhoods(table, as_directions(vectors[:, :_ECON_DIMENSIONS]))
    for name, column in features.items():
        table = table.append_column(name, pa.array(column))
    return Concepts(table, vectors), _named_pairs(counts, table["name"].combine_chunks())


def _neighbourhoods(table: pa.Table, vectors: np.ndarray) -> dict[str, np.ndarray | pa.Array]:
    """The four context features of ECON (Li et al. 2018), and the nearest concepts by name."""
    names = table["name"].combine_chunks()
    cosines, rows = nearest_rows(vectors, vectors, _ECON_NEIGHBOURS, exclude_self=True)
    rows = np.take_along_axis(rows, np.argsort(-cosines, axis=1, kind="stable"), axis=1)
    cosines = -np.sort(-cosines, axis=1)
    close = cosines > _ECON_COSINE
    # Each name is read as a paper, so `parts.concept` occurs within the name `parts.paper`.
    parts = Matcher(names).match_texts(names)
    # A concept's own words are always near it, and tell the reader nothing.
    shown = ~_is_neighbour(rows, parts.paper, parts.concept)
    shown &= shown.cumsum(axis=1) <= _NEIGHBOURS_SHOWN
    offsets = np.append(0, shown.sum(axis=1).cumsum()).astype(np.int32)
    return {
        "close": close.sum(axis=1),
        "closeness": (cosines * close).sum(axis=1) / np.maximum(close.sum(axis=1), 1),
        "close_known": (close & table["known"].to_numpy()[rows]).sum(axis=1),
        "close_containing": (close & _is_neighbour(rows, parts.concept, parts.paper)).sum(axis=1),
        "neighbours": pa.ListArray.from_arrays(offsets, names.take(rows[shown])),
    }


def _is_neighbour(rows: np.ndarray, concept: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Marks each `other` where it stands among the neighbours of its `concept`."""
    pair, rank = np.nonzero(rows[concept] == other[:, None])
    marks = np.zeros(rows.shape, bool)
    marks[concept[pair], rank] = True
    return marks


def _named_pairs(counts: sparse.csr_array, names: pa.Array) -> pa.Table:
    upper = sparse.triu(counts, format="csr").tocoo()
    first = pa.DictionaryArray.from_arrays(upper.row.astype(np.int32), names)
    second = pa.DictionaryArray.from_arrays(upper.col.astype(np.int32), names)
    return pa.table({"a": first, "b": second, "papers": upper.data.astype(np.int64)})
