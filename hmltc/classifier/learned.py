"""The papers whose labels a model learned from, kept as digests so that evaluation can leave them out."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.models.base import Fitted
from hmltc.papers import Papers
from hmltc.storage import Location

LEARNED = "learned.parquet"
_SCHEMA = pa.schema([("id", pa.int64()), ("text", pa.int64()), ("is_dev", pa.bool_())])


def write_learned(model: Location, fitted: Fitted) -> None:
    """A model that is built on others has learned from their papers too."""
    with (model / LEARNED).create() as sink, pq.ParquetWriter(sink, _SCHEMA, use_dictionary=False) as writer:
        for selection, is_dev in ((fitted.train, False), (fitted.dev, True)):
            for papers in selection.batches(8192):
                columns = [papers.id_keys(), papers.text_keys(), np.full(len(papers), is_dev)]
                writer.write_table(pa.table(columns, schema=_SCHEMA))
        for teacher in fitted.built_on:
            for rows in (teacher / LEARNED).read_batches(1 << 16):
                writer.write_batch(rows)


@dataclass(frozen=True)
class Learned:
    ids: np.ndarray
    texts: np.ndarray

    @classmethod
    def load(cls, *models: Location, with_dev: bool = True) -> "Learned":
        """Dev papers count as learned, since their labels set the calibration and the thresholds."""
        table = pa.concat_tables((model / LEARNED).read_table() for model in models)
        table = table if with_dev else table.filter(~table["is_dev"].to_numpy())
        return cls(np.sort(table["id"].to_numpy()), np.sort(table["text"].to_numpy()))

    def includes(self, papers: Papers) -> np.ndarray:
        """Whether each paper has the id, or the text, of one that was learned from."""
        return _found(papers.id_keys(), self.ids) | _found(papers.text_keys(), self.texts)


def _found(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.searchsorted(known, keys, "right") > np.searchsorted(known, keys, "left")
