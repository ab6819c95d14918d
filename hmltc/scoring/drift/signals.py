"""What each paper shows of how well a model knows its kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from hmltc.core.compiled import read_only
from hmltc.scoring.decisions import Scores
from hmltc.scoring.drift import kernels
from hmltc.scoring.drift.lexicon import WordFigures

_RECORD = np.dtype(
    [
        ("words", "<i4"),
        ("unknown", "<i4"),  # of those words
        ("confidence", "<f4"),  # the rank score of the best place; NaN if it is not to be compared
        ("topic", "<i4"),  # the column of the best place, or -1
        ("has_text", "?"),
        ("is_judged", "?"),
        ("is_familiar", "?"),
    ]
)


@dataclass(frozen=True)
class Signals:
    records: np.ndarray

    @classmethod
    def of(cls, scores: Scores, figures: WordFigures, is_familiar: np.ndarray) -> Self:
        confidence, topics = best_places(scores)
        records = np.empty(len(scores), _RECORD)
        records["words"] = figures.words
        records["unknown"] = figures.unknown
        records["confidence"] = confidence
        records["topic"] = topics
        records["has_text"] = scores.has_text
        records["is_judged"] = scores.has_text
        records["is_familiar"] = is_familiar
        return cls(records)

    @classmethod
    def unjudged(cls, has_text: np.ndarray) -> Self:
        """From a model that has no profile."""
        records = np.zeros(len(has_text), _RECORD)
        records["has_text"] = has_text
        return cls(records)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def familiar(self) -> pa.BooleanArray:
        """Null for a paper with no text, and where the model cannot tell."""
        return pa.array(self.records["is_familiar"].copy(), mask=~self.records["is_judged"])

    def pack(self) -> pa.BinaryArray:
        """One opaque value for each paper, which is what Spark moves fastest."""
        offsets = np.arange(len(self) + 1, dtype=np.int32) * _RECORD.itemsize
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.records.tobytes())]
        return pa.Array.from_buffers(pa.binary(), len(self), buffers)

    @classmethod
    def unpack(cls, packed: pa.BinaryArray) -> Self:
        """The inverse of `pack`. No value may be null."""
        if not len(packed):
            return cls(np.zeros(0, _RECORD))
        fixed = packed.cast(pa.binary(_RECORD.itemsize))
        return cls(np.frombuffer(fixed.buffers()[1], _RECORD, len(fixed), fixed.offset * _RECORD.itemsize))


def best_places(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """The rank score and the column of each paper's best place; or 0 and -1 if it has none."""
    confidence = np.empty(len(scores), np.float32)
    topics = np.empty(len(scores), np.int32)
    matrix = scores.probabilities
    kernels.best_places(read_only(scores.rank_scores), matrix.indices, matrix.indptr, confidence, topics)
    return confidence, topics
