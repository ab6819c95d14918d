"""Sums over papers' signals, which add up across batches, tasks and runs."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, Self, TypedDict, get_args

import numpy as np

from hmltc.scoring.drift.cut import TITLE_WORDS
from hmltc.scoring.drift.signals import Signals

Measure = Literal["unfamiliar", "unknown_words", "confidence"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
# A title alone has rarer words and lower scores than a whole paper, so each length is compared with its like.
_BAND_ENDS = (TITLE_WORDS, 40)  # in words
BANDS = len(_BAND_ENDS) + 1


class StoredSums(TypedDict):
    papers: int
    moments: list[list[list[float]]]
    topics: dict[str, int]


def length_bands(words: np.ndarray) -> np.ndarray:
    return np.searchsorted(_BAND_ENDS, words)


@dataclass(frozen=True, eq=False)
class DriftSums:
    papers: int = 0  # with text. The rest covers only papers that the model could judge.
    # Powers × bands × measures: the count, the sum, and the sum of squares.
    moments: np.ndarray = field(default_factory=lambda: np.zeros((3, BANDS, len(MEASURES))))
    topics: Counter[int] = field(
        default_factory=Counter
    )  # familiar papers, by the column of their best place

    @classmethod
    def of(cls, signals: Signals) -> Self:
        judged = signals.records[signals.records["is_judged"]]
        unknown_fraction = judged["unknown"] / judged["words"].clip(min=1)
        values = np.column_stack([~judged["is_familiar"], unknown_fraction, judged["confidence"]])
        # The other measures leave out unfamiliar papers, so that they show a change within the model's field.
        is_familiar = judged["is_familiar"]
        is_counted = np.column_stack([np.ones_like(is_familiar), is_familiar, is_familiar]) & ~np.isnan(
            values
        )
        values = np.where(is_counted, values, 0)
        in_band = np.eye(BANDS)[length_bands(judged["words"])].T
        moments = np.stack([in_band @ is_counted, in_band @ values, in_band @ values**2])
        columns, counts = np.unique(judged["topic"][is_familiar & (judged["topic"] >= 0)], return_counts=True)
        topics = Counter(dict(zip(columns.tolist(), counts.tolist(), strict=True)))
        return cls(int(signals.records["has_text"].sum()), moments, topics)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.papers + other.papers, self.moments + other.moments, self.topics + other.topics
        )

    @property
    def band_papers(self) -> np.ndarray:
        return self.moments[0, :, 0]

    @property
    def unfamiliar(self) -> int:
        return round(self.moments[1, :, MEASURES.index("unfamiliar")].sum())

    def to_json(self) -> StoredSums:
        topics = {str(column): count for column, count in sorted(self.topics.items())}
        return StoredSums(papers=self.papers, moments=self.moments.round(6).tolist(), topics=topics)

    @classmethod
    def from_json(cls, stored: StoredSums) -> Self:
        topics = Counter({int(column): count for column, count in stored["topics"].items()})
        return cls(stored["papers"], np.array(stored["moments"]), topics)
