"""Which papers fit the sources, which the ranker, and which the calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hmltc.core.folders import fingerprint
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers

LEAST_RANKER_PAPERS = 12
_LEAST_DEV_PAPERS = 10
_HELD_OUT_FRACTION = 0.1
_MOST_HELD_OUT = 3000
_FOLDS = 6
_FOLD_PAPERS = 12_000
_RANKER_PAPERS = 6000  # More gain little, and each fold fits all the sources again.


@dataclass(frozen=True, kw_only=True)
class Slice(Selection):
    """A run of a selection's papers. Their order is random, so any run is a sample."""

    start: int
    stop: int

    @classmethod
    def of(cls, whole: Selection, start: int, stop: int) -> Self:
        return cls(whole.corpus, whole.splits, whole.labelled_only, whole.skipped, start=start, stop=stop)

    def run(self, start: int, stop: int) -> Self:
        """A run of its own papers."""
        return replace(self, start=self.start + start, stop=min(self.stop, self.start + stop))

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def fingerprint(self) -> str:
        return fingerprint(super().fingerprint, self.start, self.stop)

    def parts(self) -> list[Selection]:
        return [self]

    def _read(self, size: int) -> Iterator[Papers]:
        first = 0
        for papers in super()._read(size):
            positions = first + np.arange(len(papers))
            yield papers.take((positions >= self.start) & (positions < self.stop))
            first += len(papers)
            if first >= self.stop:
                return

    def topic_counts(self, *, own: bool = False) -> np.ndarray:
        if (
            self.stop == super().__len__()
        ):  # The corpus has the whole's counts, so read only what comes before.
            return super().topic_counts(own=own) - self._count(replace(self, start=0, stop=self.start), own)
        return self._count(self, own)

    def _count(self, selection: Selection, own: bool) -> np.ndarray:
        taxonomy = self.corpus.taxonomy
        counts = np.zeros(len(taxonomy), np.int64)
        for papers in selection.batches(8192):
            labels = taxonomy.matrix(papers.labels)
            counts += np.bincount((labels if own else taxonomy.closed(labels)).indices, minlength=len(counts))
        return counts


def train_and_dev(corpus: Corpus) -> tuple[Slice, Selection]:
    """With no dev split, the first of the training papers are held out in its place."""
    train = corpus.labelled("train")
    dev = corpus.labelled("dev")
    held_out = min(int(_HELD_OUT_FRACTION * len(train)), _MOST_HELD_OUT)
    if len(dev) >= _LEAST_DEV_PAPERS or held_out < _LEAST_DEV_PAPERS:
        return Slice.of(train, 0, len(train)), dev
    return Slice.of(train, held_out, len(train)), Slice.of(train, 0, held_out)


def folds(papers: int) -> list[range]:
    """The training papers that the ranker learns from. Each fold is scored by sources fitted without it."""
    if papers < LEAST_RANKER_PAPERS:
        return []
    size = min(papers // _FOLDS, _FOLD_PAPERS)
    count = min(_FOLDS, max(1, round(_RANKER_PAPERS / size)))
    return [range(number * size, (number + 1) * size) for number in range(count)]
