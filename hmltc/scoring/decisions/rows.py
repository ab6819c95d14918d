"""Decisions as the rows that `predict` gives and the index stores."""

import numpy as np
import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import best_first, with_values
from hmltc.scoring.decisions.decider import STATUSES, Decisions
from hmltc.scoring.decisions.scores import SCORE_DECIMALS

TOPIC = pa.struct([("id", pa.string()), ("name", pa.string()), ("score", pa.float64())])
ROWS = pa.schema(
    [
        ("id", pa.string()),
        ("status", pa.string()),
        ("topics", pa.list_(TOPIC)),
        ("ranking", pa.list_(pa.string())),
        ("model", pa.string()),
        ("direct", pa.list_(pa.string())),
        ("familiar", pa.bool_()),  # null if the model cannot tell
        ("direct_scores", pa.list_(pa.float64())),  # for each of `direct`
        ("expected_precision", pa.float64()),  # null with no direct topic, and if the model cannot tell
        ("expected_recall", pa.float64()),
        ("accepted", pa.bool_()),  # null unless a precision was asked for
    ]
)


def to_rows(
    ids: pa.StringArray,
    decisions: Decisions,
    taxonomy: Taxonomy,
    model: str,
    familiar: pa.BooleanArray | None = None,
) -> pa.RecordBatch:
    """A paper's topics stand best first, and a parent before a child of equal score."""
    direct, direct_scores = _direct(decisions, taxonomy)
    unknown = pa.nulls(len(ids), pa.bool_())
    columns = {
        "id": ids,
        "status": pa.array(STATUSES).take(decisions.status),
        "topics": _topics(decisions, taxonomy),
        "ranking": _ranking(decisions, taxonomy),
        "model": pa.repeat(model, len(ids)),
        "direct": direct,
        "familiar": unknown if familiar is None else familiar,
        "direct_scores": direct_scores,
        "expected_precision": pa.array(decisions.expected_precision, from_pandas=True),
        "expected_recall": pa.array(decisions.expected_recall, from_pandas=True),
        "accepted": unknown if decisions.accepted is None else pa.array(decisions.accepted),
    }
    return pa.record_batch(columns, schema=ROWS)


def _topics(decisions: Decisions, taxonomy: Taxonomy) -> pa.ListArray:
    assigned = decisions.topics
    scores = assigned.data.astype(np.float64).round(SCORE_DECIMALS)
    order = best_first(with_values(assigned, scores))
    columns = assigned.indices[order]
    fields = [taxonomy.id_array.take(columns), taxonomy.name_array.take(columns), pa.array(scores[order])]
    topics = pa.StructArray.from_arrays(fields, fields=list(TOPIC))
    return pa.ListArray.from_arrays(assigned.indptr.astype(np.int32), topics)


def _ranking(decisions: Decisions, taxonomy: Taxonomy) -> pa.ListArray:
    is_filled = decisions.ranking >= 0
    starts = np.append(0, is_filled.sum(axis=1).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(starts, taxonomy.id_array.take(decisions.ranking[is_filled]))


def _direct(decisions: Decisions, taxonomy: Taxonomy) -> tuple[pa.ListArray, pa.ListArray]:
    """The ids, and their direct scores."""
    order = best_first(decisions.direct)
    starts = decisions.direct.indptr.astype(np.int32)
    ids = taxonomy.id_array.take(decisions.direct.indices[order])
    scores = decisions.direct_scores[order].astype(np.float64).round(SCORE_DECIMALS)
    return pa.ListArray.from_arrays(starts, ids), pa.ListArray.from_arrays(starts, scores)
