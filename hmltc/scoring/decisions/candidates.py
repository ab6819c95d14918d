"""The scores that an index keeps of each paper, so that new decisions need no rescoring."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import from_entries
from hmltc.scoring.decisions.scores import UNRANKED, Scores

# `place` is the stored name of the rank score.
CANDIDATE = pa.struct([("id", pa.string()), ("score", pa.float32()), ("place", pa.float32())])
# Spark moves one opaque value per paper many times faster than a list of structs.
_PACKED = np.dtype([("column", "<i4"), ("score", "<f4"), ("place", "<f4")])
# Stands for a text in which the model found nothing, since no candidates at all means no text.
_PLACEHOLDER = np.array((0, 0, UNRANKED), _PACKED)


def pack(scores: Scores) -> pa.BinaryArray:
    """One binary value for each paper, from scores that `Decider.prune` has kept."""
    probabilities = scores.probabilities
    entries = np.empty(probabilities.nnz, _PACKED)
    entries["column"] = probabilities.indices
    entries["score"] = probabilities.data
    entries["place"] = scores.rank_scores
    counts = np.diff(probabilities.indptr)
    needs_placeholder = scores.has_text & (counts == 0)
    if needs_placeholder.any():
        entries = np.insert(entries, probabilities.indptr[:-1][needs_placeholder], _PLACEHOLDER)
    offsets = np.append(0, np.cumsum(counts + needs_placeholder) * _PACKED.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(entries)]
    return pa.Array.from_buffers(pa.binary(), len(scores), buffers)


def unpack(packed: pa.BinaryArray, taxonomy: Taxonomy) -> pa.ListArray:
    """Lists of `CANDIDATE`, which name topics by id. A null stays null."""
    values = packed.fill_null(b"")
    entries = np.frombuffer(b"".join(values.to_pylist()), _PACKED)
    starts = np.append(0, pc.binary_length(values).to_numpy().cumsum() // _PACKED.itemsize).astype(np.int32)
    fields = [
        taxonomy.id_array.take(entries["column"].copy()),
        entries["score"].copy(),
        entries["place"].copy(),
    ]
    candidates = pa.StructArray.from_arrays(fields, fields=list(CANDIDATE))
    return pa.ListArray.from_arrays(starts, candidates, mask=packed.is_null())


def read_candidates(candidates: pa.ListArray, taxonomy: Taxonomy) -> Scores:
    """The kept scores again. `taxonomy` is the model's, in whose column order the candidates stand."""
    entries = candidates.flatten()
    counts = pc.list_value_length(candidates).fill_null(0).to_numpy()
    columns = taxonomy.columns(entries.field("id"))
    values = entries.field("score").to_numpy().copy()
    probabilities = from_entries(values, columns, np.append(0, counts.cumsum()), len(taxonomy))
    return Scores(probabilities, entries.field("place").to_numpy(), counts > 0)
