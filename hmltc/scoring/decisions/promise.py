"""`--precision`: the most lenient threshold at which dev papers show that enough direct topics are right."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import betaincinv

from hmltc.features.csr import ranks_in_rows, row_numbers, select, values_at, with_values
from hmltc.scoring.decisions.estimates import DevSample, RecallModel
from hmltc.scoring.decisions.scores import Scores, is_above_floor

_THRESHOLDS_TRIED = 500
_PAPER_WORTH = 5  # in right topics: what it is worth that one more paper needs no person


class Promise(TypedDict):
    """What a model makes of `precision` and `recall`, under the other settings."""

    precision: float
    recall: float
    threshold: float | None  # None if the model cannot promise it, and so accepts nothing.
    title_threshold: float | None  # the same for a record that is only a title
    dev_papers: int
    dev_accepted: float  # the share of them
    dev_precision: float | None  # of the accepted ones' direct topics
    dev_recall: float  # the share of all the dev papers' labels that those hold
    summary: str


@dataclass(frozen=True)
class Selector:
    """Chooses the direct topics under a precision."""

    precision: float
    min_score: float | None = None  # a threshold that the user set as well
    max_topics: int | None = None

    def merits(self, scores: Scores) -> np.ndarray:
        """For each entry, the highest threshold at which it is chosen; 0 if at none.

        That is its direct score, but a paper's best topic gets in earlier, since it also spares a person the
        paper. The formula maximises the right topics plus the worth of the papers, at a given precision.
        """
        assert scores.direct_scores is not None
        # Where the precision leaves room to spare, topics that are almost surely wrong must not fill it.
        is_eligible = is_above_floor(scores.probabilities) & (scores.direct_scores >= self.precision / 3)
        if self.min_score is not None:
            is_eligible &= scores.probabilities.data >= np.float32(self.min_score)
        eligible = select(with_values(scores.probabilities, scores.direct_scores), is_eligible)
        ranks = ranks_in_rows(eligible)
        own = eligible.data.astype(np.float64)
        as_first = (own + _PAPER_WORTH) / (1 + _PAPER_WORTH / self.precision)
        is_favoured = (ranks == 0) & (own >= self.precision / 2)  # A long shot must not carry a paper in.
        own = np.where(is_favoured, np.maximum(own, as_first), own)
        if self.max_topics:
            own[ranks >= self.max_topics] = 0
        merits = np.zeros(len(is_eligible))
        merits[is_eligible] = own
        return merits


def precision_interval(right: np.ndarray, given: np.ndarray, risk: float = 0.05) -> tuple[float, float]:
    """Bounds on the precision, from each paper's right and given topics. Each is wrong with the chance `risk`.

    A paper's topics tend to be right or wrong together. So these are the bounds of Clopper and Pearson for an
    effective number of topics (Korn and Graubard 1998), which lies between that of papers and that of topics.
    """
    papers = np.count_nonzero(given)
    if not papers:
        return 0.0, 1.0
    topics = given.sum()
    precision = right.sum() / topics
    variance = ((right - precision * given) ** 2).sum() / topics**2 * papers / max(papers - 1, 1)
    effective = min(precision * (1 - precision) / variance, topics) if variance > 0 else papers
    hits = effective * precision
    misses = effective - hits
    low = betaincinv(hits, misses + 1, risk) if precision > 0 else 0
    high = betaincinv(hits + 1, misses, 1 - risk) if precision < 1 else 1
    return float(low), float(high)


class _AcceptedCounts(NamedTuple):
    """For each dev paper: its direct topics, and the right ones among them. Both are 0 if it is not accepted."""

    right: np.ndarray
    given: np.ndarray


@dataclass(frozen=True)
class _Trial:
    """What each threshold would give on a sample."""

    sample: DevSample
    merits: np.ndarray
    recall_model: RecallModel

    def may_reach(self, precision: float, thresholds: np.ndarray) -> np.ndarray:
        """For each of these rising thresholds, whether both the labels and the scores put the precision that high.

        Asking the scores too keeps a lucky run of right topics from making a promise.
        """
        assert self.sample.scores.direct_scores is not None
        passed = np.searchsorted(thresholds, self.merits, side="right")

        def sums(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(passed, values, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]

        right = np.minimum(sums(self._is_label), sums(self.sample.scores.direct_scores))
        return (right > 0) & (right >= precision * sums(None))

    def tally(self, threshold: float, recall: float) -> _AcceptedCounts:
        scores = self.sample.scores
        is_direct = self.merits >= threshold
        if recall:
            is_direct &= (self.recall_model.expected_recall(scores, is_direct) >= recall)[self._rows]
        right = np.bincount(self._rows[is_direct & self._is_label], minlength=len(scores))
        return _AcceptedCounts(right, np.bincount(self._rows[is_direct], minlength=len(scores)))

    @cached_property
    def _rows(self) -> np.ndarray:
        return row_numbers(self.sample.scores.probabilities)

    @cached_property
    def _is_label(self) -> np.ndarray:
        return values_at(self.sample.labels, self._rows, self.sample.scores.probabilities.indices) > 0


def find_promise(
    samples: Sequence[DevSample], recall_model: RecallModel, selector: Selector, recall: float
) -> Promise:
    """The promise must hold on every sample. It must hold without `recall` too, so that only holds papers back."""
    precision = selector.precision
    trials = [_Trial(sample, selector.merits(sample.scores), recall_model) for sample in samples]
    papers = len(samples[0].scores)

    def holds(threshold: float, recall: float) -> bool:
        return all(precision_interval(*trial.tally(threshold, recall))[0] >= precision for trial in trials)

    merits = np.sort(trials[0].merits[trials[0].merits > 0])
    thresholds = np.unique(merits[:: len(merits) // _THRESHOLDS_TRIED + 1])
    plausible = thresholds[np.all([trial.may_reach(precision, thresholds) for trial in trials], axis=0)]
    kept = (threshold for threshold in plausible.tolist() if holds(threshold, 0))
    has_precision = False
    for threshold in kept:
        has_precision = True
        if not recall or holds(threshold, recall):
            return _promise(precision, recall, threshold, trials[0])

    if has_precision:
        reason = f"too few of its {papers:,} dev papers have an expected recall of {_percent(recall)}"
        return no_promise(precision, recall, reason, "Ask for a lower recall.", papers)
    reason = f"its {papers:,} dev papers do not show that for any threshold"
    advice = "Ask for a lower precision, or train with more labelled papers and a larger dev split."
    return no_promise(precision, recall, reason, advice, papers)


def with_titles(promise: Promise, on_titles: Promise) -> Promise:
    """A title tells less than an abstract, so the same threshold would let in more of its wrong topics."""
    if promise["threshold"] is None:
        return promise
    found = promise.copy()
    if on_titles["threshold"] is None:
        found["title_threshold"] = None
        found["summary"] += " A record that is only a title is never accepted."
    else:
        found["title_threshold"] = max(promise["threshold"], on_titles["threshold"])
    return found


def no_promise(precision: float, recall: float, reason: str, advice: str, dev_papers: int = 0) -> Promise:
    summary = (
        f"No paper is accepted. The model cannot promise that {_percent(precision)} of the subjects are right, "
        f"since {reason}. {advice}"
    )
    return Promise(
        precision=precision,
        recall=recall,
        threshold=None,
        title_threshold=None,
        dev_papers=dev_papers,
        dev_accepted=0.0,
        dev_precision=None,
        dev_recall=0.0,
        summary=summary,
    )


def _promise(precision: float, recall: float, threshold: float, trial: _Trial) -> Promise:
    tally = trial.tally(threshold, recall)
    found = float(tally.right.sum() / trial.sample.labels.sum())
    accepted = np.count_nonzero(tally.given) / len(tally.given)
    reached = float(tally.right.sum() / tally.given.sum())
    summary = (
        f"At least {_percent(precision)} of the accepted papers' subjects should be right. Of the model's "
        f"{len(tally.given):,} dev papers, {accepted:.0%} were accepted, with {reached:.1%} right, and "
        f"{found:.0%} of all subjects were found."
    )
    return Promise(
        precision=precision,
        recall=recall,
        threshold=threshold,
        title_threshold=threshold,
        dev_papers=len(tally.given),
        dev_accepted=round(float(accepted), 4),
        dev_precision=round(reached, 4),
        dev_recall=round(found, 4),
        summary=summary,
    )


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
