"""The index's precision, estimated from the decisions on a random sample of its papers."""

from typing import TypedDict

import numpy as np

from hmltc.core.folders import fingerprint
from hmltc.index.index_versions import Version
from hmltc.scoring.decisions import precision_interval, successors
from hmltc.web.reviews.journal import Journal


class PrecisionEstimate(TypedDict):
    papers: int
    topics: int  # that the model gave those papers in their own right
    precision: float
    low: float  # The two ends of a 95% interval.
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
    if not any(given):
        return None
    low, high = precision_interval(np.array(right), np.array(given), risk=0.025)
    papers = np.count_nonzero(given)
    return PrecisionEstimate(
        papers=int(papers), topics=sum(given), precision=sum(right) / sum(given), low=low, high=high
    )
