"""What other thresholds and precisions would write into a catalogue, on the papers that are evaluated."""

import time
from collections import Counter
from dataclasses import replace
from typing import TypedDict

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.limits import USUAL_PRECISIONS
from hmltc.scoring.decisions import Policy, Scores
from hmltc.scoring.evaluation.counts import Counts, ratio

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class ThresholdRow(TypedDict):
    threshold: float | None  # None for a model's own, where each topic has another
    is_own: bool
    precision: float
    recall: float
    f1: float
    share_with_topic: float


class PrecisionRow(TypedDict):
    requested: float
    accepted: float  # the share of the papers
    precision: float  # of the accepted papers' direct topics
    recall: float  # the share of all papers' labels that those hold
    accepted_recall: float  # the share of the accepted papers' labels


class _Setting:
    """A policy, and the counts of what it lets through: accepted papers, or else all that have a topic."""

    def __init__(self, policy: Policy) -> None:
        self.policy = replace(policy, limit=1)
        self.totals: Counter[str] = Counter()

    def see(self, labels: sparse.csr_array, scores: Scores, familiar: pa.BooleanArray) -> None:
        decisions = self.policy.decide(scores, familiar)
        counts = Counts.per_paper(labels, decisions.direct.astype(bool))
        is_through = counts.assigned > 0 if decisions.accepted is None else decisions.accepted
        through = counts.among(is_through)
        self.totals.update(
            papers=len(scores),
            labels=int(counts.gold.sum()),
            papers_through=int(is_through.sum()),
            labels_through=int(through.gold.sum()),
            given=int(through.assigned.sum()),
            right=int(through.right.sum()),
        )

    def share(self, part: str, whole: str) -> float:
        return float(ratio(self.totals[part], self.totals[whole]))


class SettingsTable:
    """Sees a stream of scored batches. Its rows include the threshold and the precision of `policy`."""

    def __init__(self, policy: Policy) -> None:
        self.seconds = 0.0  # spent here, which is no part of the model's speed
        plain = replace(policy, threshold=None, precision=None, recall=0)
        thresholds = {*_THRESHOLDS, policy.threshold or _THRESHOLDS[0]}
        precisions = {*USUAL_PRECISIONS, policy.precision or USUAL_PRECISIONS[0]}
        self._own = _Setting(plain)
        self._by_threshold = [_Setting(replace(plain, threshold=each)) for each in sorted(thresholds)]
        self._by_precision = {each: _Setting(replace(policy, precision=each)) for each in sorted(precisions)}

    def see(self, labels: sparse.csr_array, scores: Scores, familiar: pa.BooleanArray) -> None:
        started = time.perf_counter()
        for setting in (self._own, *self._by_threshold, *self._by_precision.values()):
            setting.see(labels, scores, familiar)
        self.seconds += time.perf_counter() - started

    def by_threshold(self) -> list[ThresholdRow]:
        """By rising threshold. Where each topic has its own, that row stands at their median."""
        own_thresholds = self._own.policy.model.thresholds
        median = round(float(np.median(own_thresholds)), 4)
        own = _threshold_row(self._own, median if np.ptp(own_thresholds) == 0 else None, is_own=True)
        others = [_threshold_row(each, each.policy.threshold, is_own=False) for each in self._by_threshold]
        rows = [own, *(row for row in others if row["threshold"] != own["threshold"])]
        return sorted(rows, key=lambda row: row["threshold"] or median)

    def by_precision(self) -> list[PrecisionRow]:
        return [
            PrecisionRow(
                requested=requested,
                accepted=setting.share("papers_through", "papers"),
                precision=setting.share("right", "given"),
                recall=setting.share("right", "labels"),
                accepted_recall=setting.share("right", "labels_through"),
            )
            for requested, setting in self._by_precision.items()
        ]


def _threshold_row(setting: _Setting, threshold: float | None, *, is_own: bool) -> ThresholdRow:
    totals = setting.totals
    return ThresholdRow(
        threshold=threshold,
        is_own=is_own,
        precision=setting.share("right", "given"),
        recall=setting.share("right", "labels"),
        f1=float(ratio(2 * totals["right"], totals["given"] + totals["labels"])),
        share_with_topic=setting.share("papers_through", "papers"),
    )
