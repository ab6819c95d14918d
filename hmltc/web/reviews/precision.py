"""The index's precision, estimated from the decisions on a random sample of its papers."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from hmltc.core.folders import fingerprint
from hmltc.index.index_versions import Version
from hmltc.scoring.decisions import successors
from hmltc.web.reviews.journal import Journal

_Z = 1.959964  # for 95%


class PrecisionEstimate(TypedDict):
    papers: int
    topics: int  # that the model gave those papers in their own right
    precision: float
    low: float
    high: float


def policy_fingerprint(version: Version) -> str:
    """Of the settings by which the model's scores became topics. Decisions are stored with it."""
    settings = version.manifest["settings"]
    values = [settings.get("threshold"), settings.get("max_topics"), settings.get("block") or []]
    if settings.get("precision"):
        values += [settings["precision"], settings.get("recall") or 0]
    return fingerprint(values)


def sampled_precision(version: Version, journal: Journal) -> PrecisionEstimate | None:
    """The share of the model's headings that reviewers kept, in the random queue.

    A heading that gave way to a narrower one was not kept. Only decisions under this version's model and
    settings count, and under `--precision` only those on accepted papers.
    """
    taxonomy = version.taxonomy
    source = (version.manifest["model"], policy_fingerprint(version))
    right = []
    given = []
    for drawn, latest in journal.made_in("random"):
        if (drawn.model, drawn.policy) != source or drawn.accepted is False:
            continue
        kept = {*latest.topics, *(new for id_ in latest.topics for new in successors(id_, taxonomy))}
        right.append(sum(not kept.isdisjoint([id_, *successors(id_, taxonomy)]) for id_ in drawn.assigned))
        given.append(len(drawn.assigned))
    return estimate_precision(right, given)


def estimate_precision(right: Sequence[int], given: Sequence[int]) -> PrecisionEstimate | None:
    """From each paper's number of right topics and of given ones. None if no topic was given.

    A paper's topics tend to be right or wrong together. So Wilson's interval gets the effective sample size that
    the variance between papers implies, as Korn and Graubard (1998) do for surveys.
    """
    totals = np.array(given, dtype=float)
    hits = np.array(right, dtype=float)[totals > 0]
    totals = totals[totals > 0]
    if not len(totals):
        return None
    precision = hits.sum() / totals.sum()
    variance = np.square(hits - precision * totals).sum() / totals.sum() ** 2
    # With no spread to go by, assume the worst: that a paper's topics count as one.
    size = min(totals.sum(), precision * (1 - precision) / variance) if variance > 1e-12 else len(totals)
    centre = (precision + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    margin = _Z * np.sqrt(precision * (1 - precision) / size + (_Z / (2 * size)) ** 2) / (1 + _Z**2 / size)
    return PrecisionEstimate(
        papers=len(totals),
        topics=int(totals.sum()),
        precision=float(precision),
        low=max(0.0, float(centre - margin)),
        high=min(1.0, float(centre + margin)),
    )
