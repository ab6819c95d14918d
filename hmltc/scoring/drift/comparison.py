"""New papers against a model's dev papers: which differences are both beyond chance and large enough to matter."""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy import special

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import from_entries
from hmltc.scoring.drift.cut import OUTSIDE_FRACTION
from hmltc.scoring.drift.sums import MEASURES, DriftSums, Measure

MIN_PAPERS = 20  # on either side
# Of each test. With three tests a night, chance alone calls for retraining less than once in two years.
_SIGNIFICANCE = 4e-4
_TOPICS_LISTED = 10
# A topic's share must move by the larger of these, or by the smaller and also to double or half.
_LARGE_MOVE = 0.05
_SMALL_MOVE = 0.02


class _Margin(NamedTuple):
    """The least change for the worse that matters: the larger of the two."""

    absolute: float
    relative: float


_MARGINS: dict[Measure, _Margin] = {
    "unfamiliar": _Margin(0.04, 0),
    "unknown_words": _Margin(0.002, 0.2),
    "confidence": _Margin(0.015, 0.03),
}


class DriftMeasure(TypedDict):
    value: float  # the mean over the new papers
    expected: float  # the mean over dev papers of the same lengths
    p_value: float  # of a change for the worse that is as large, were the papers of one kind
    is_worse: bool


class TopicShift(TypedDict):
    id: str
    name: str
    share: float  # of the new papers: those whose best place is the topic or lies below it
    expected: float


def compare_measures(new: DriftSums, baseline: DriftSums) -> dict[Measure, DriftMeasure]:
    """The measures for which there are enough papers of lengths that both sides have."""
    measures = {}
    for number, name in enumerate(MEASURES):
        papers = new.moments[0, :, number]
        is_shared = (papers > 0) & (baseline.moments[0, :, number] >= MIN_PAPERS)
        if papers[is_shared].sum() >= MIN_PAPERS:
            measures[name] = _compare(name, *(side.moments[:, is_shared, number] for side in (new, baseline)))
    return measures


def _compare(name: Measure, new: np.ndarray, baseline: np.ndarray) -> DriftMeasure:
    """A one-sided t-test, stratified by length. Both arguments are powers × bands."""
    counts, means, variances = _summary(new)
    base_counts, base_means, base_variances = _summary(baseline)
    if name == "unfamiliar":
        # The cut was set for this fraction, though a few dev papers may show none outside.
        base_means = np.maximum(base_means, OUTSIDE_FRACTION)
        base_variances = base_means * (1 - base_means)
    weights = counts / counts.sum()
    value = float(weights @ means)
    expected = float(weights @ base_means)
    # A few papers can have a small variance by chance, so it is never taken to be below the baseline's.
    variance = weights**2 @ (np.maximum(variances, base_variances) / counts + base_variances / base_counts)
    worsening = expected - value if name == "confidence" else value - expected
    degrees = min(counts.sum(), base_counts.sum()) - 1
    p_value = float(special.stdtr(degrees, -worsening / np.sqrt(max(variance, 1e-12))))
    margin = _MARGINS[name]
    is_worse = p_value < _SIGNIFICANCE and worsening >= max(margin.absolute, margin.relative * expected)
    return DriftMeasure(
        value=round(value, 5), expected=round(expected, 5), p_value=float(f"{p_value:.3g}"), is_worse=is_worse
    )


def _summary(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each band's count, mean and unbiased variance."""
    counts, sums, squares = moments
    means = sums / counts
    return counts, means, (squares - sums * means).clip(min=0) / (counts - 1).clip(min=1)


def shifted_topics(new: DriftSums, baseline: DriftSums, taxonomy: Taxonomy) -> list[TopicShift]:
    """The topics whose share has clearly moved, furthest first."""
    from scipy.stats import hypergeom  # It takes half a second to import, and only a driver needs it.

    papers = new.topics.total()
    base_papers = baseline.topics.total()
    if min(papers, base_papers) < MIN_PAPERS:
        return []
    counts = _papers_under(new, taxonomy)
    base_counts = _papers_under(baseline, taxonomy)
    shares = counts / papers
    expected = base_counts / base_papers
    moves = np.abs(shares - expected)
    has_doubled_or_halved = moves >= np.minimum(shares, expected)
    moved = np.flatnonzero(moves >= np.where(has_doubled_or_halved, _SMALL_MOVE, _LARGE_MOVE))

    # Fisher's exact test, with Bonferroni's correction for both tails of every topic in use.
    both = (papers + base_papers, (counts + base_counts)[moved], papers)
    tails = np.minimum(hypergeom.cdf(counts[moved], *both), hypergeom.sf(counts[moved] - 1, *both))
    moved = moved[2 * tails * np.count_nonzero(counts + base_counts) < _SIGNIFICANCE]

    shifts = []
    for column in moved[np.argsort(-moves[moved], kind="stable")][:_TOPICS_LISTED]:
        topic = taxonomy.topic_at(column)
        share = round(float(shares[column]), 5)
        shifts.append(
            TopicShift(id=topic.id, name=topic.name, share=share, expected=round(float(expected[column]), 5))
        )
    return shifts


def _papers_under(sums: DriftSums, taxonomy: Taxonomy) -> np.ndarray:
    columns = np.fromiter(sums.topics.keys(), np.int32)
    places = from_entries(np.ones(len(columns), bool), columns, np.arange(len(columns) + 1), len(taxonomy))
    return np.fromiter(sums.topics.values(), np.int64) @ taxonomy.closed(places)
