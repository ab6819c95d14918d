"""The papers whose labels a model learned from, kept as digests so that evaluation can leave them out."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.models.base import Fitted

LEARNED = "learned.parquet"
_BATCH_SIZE = 8192
_SCHEMA = pa.schema([("id", pa.int64()), ("text", pa.int64()), ("is_dev", pa.bool_())])


def write_learned(model: Location, fitted: Fitted) -> None:
    """A model that is built on others has learned from their papers too."""
    with (model / LEARNED).create() as sink, pq.ParquetWriter(sink, _SCHEMA, use_dictionary=False) as writer:
        for selection, is_dev in ((fitted.train, False), (fitted.dev, True)):
            for papers in selection.batches(_BATCH_SIZE):
                columns = [papers.id_keys(), papers.text_keys(), np.full(len(papers), is_dev)]
                writer.write_table(pa.table(columns, schema=_SCHEMA))
        for other in fitted.built_on:
            for rows in (other / LEARNED).read_batches(_BATCH_SIZE):
                writer.write_batch(rows)


@dataclass(frozen=True)
class Learned:
    """Sorted digests of the papers' ids and of their texts."""

    ids: np.ndarray
    texts: np.ndarray

    @classmethod
    def load(cls, *models: Location, with_dev: bool = True) -> "Learned":
        """Dev papers count as learned, since their labels set the calibration and the thresholds."""
        table = pa.concat_tables((model / LEARNED).read_table() for model in models)
        if not with_dev:
            table = table.filter(~table["is_dev"].to_numpy())
        return cls(np.sort(table["id"].to_numpy()), np.sort(table["text"].to_numpy()))

    def includes(self, papers: Papers) -> np.ndarray:
        """Whether each paper has the id, or the text, of one that was learned from."""
        return _is_in_sorted(papers.id_keys(), self.ids) | _is_in_sorted(papers.text_keys(), self.texts)


def _is_in_sorted(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.searchsorted(known, keys, "right") > np.searchsorted(known, keys, "left")
