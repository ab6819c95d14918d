"""From the label counts of a paper's authors, venue and so on to the features of its likely topics.

A value with n papers, of which k have a topic, adds k / (n + 1) to that topic's *share*, and n / (n + 1) to its
source's *mass*. The *agreed* share and mass also weigh the value by the squared cosine between its counts and the
text's scores, so that a namesake from another field counts for little. Constant factors bring each feature
near the range of 1.
"""

import numpy as np

from hmltc.core.compiled import prefetch, simd_kernel
from hmltc.core.elementary import log, sigmoid

# A candidate has these features, and then the others for each source: 0 if none of its values is known.
TEXT_FEATURES = ("logit", "log prior", "log of the paper's summed scores")
SOURCE_FEATURES = ("log lift over the prior", "root of the agreed share", "log of the papers", "agreed mass")

Counts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The CSR arrays of `LabelCounts.topics`, and its `papers`."""

_LEAST_LOGIT = np.float32(-5)  # A topic under this is no candidate,
_LEAST_SHARE = np.float32(0.2)  # unless some source gives it this share.
_VALUES_AHEAD = 6
_ZERO = np.float32(0)
_TINY = np.float32(1e-12)
_HALF = np.float32(0.5)
_ONE = np.float32(1)
_THREE = np.float32(3)


@simd_kernel
def describe_candidates(
    logits: np.ndarray,
    prior: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    counts: Counts,
    cells: np.ndarray,
    features: np.ndarray,
) -> int:
    """Fill in the candidates of each paper that has a known value, and count them.

    Source `s` has for paper `p` the rows of counts `rows[starts[s, p]:starts[s, p + 1]]`, with -1 for unknown.
    """
    values, value_topics, row_starts, row_papers = counts
    sources = len(starts)
    topics = len(prior)
    log_prior = np.log(prior)
    scores = np.empty(topics, np.float32)
    shares = np.zeros((sources, topics), np.float32)
    agreed_shares = np.zeros((sources, topics), np.float32)
    mass = np.empty(sources, np.float32)
    agreed_mass = np.empty(sources, np.float32)
    papers = np.empty(sources, np.float32)
    likely = np.empty(topics + 1, np.uint32)
    is_likely = np.empty(topics, np.uint8)
    lifts = np.empty(topics, np.float32)
    roots = np.empty(topics, np.float32)
    found = 0
    for paper in range(len(logits)):
        if not _has_known_value(rows, starts, paper):
            continue
        score_sum = np.float32(0.01)
        score_squares = _TINY
        for topic in range(topics):
            scores[topic] = sigmoid(logits[paper, topic])
            score_sum += scores[topic]
            score_squares += scores[topic] * scores[topic]
            is_likely[topic] = logits[paper, topic] > _LEAST_LOGIT

        for source in range(sources):
            mass[source] = agreed_mass[source] = papers[source] = 0
            for topic in range(topics):
                shares[source, topic] = 0
                agreed_shares[source, topic] = 0
            for value in range(starts[source, paper], starts[source, paper + 1]):
                # The table is far larger than the cache, so a row's place is asked for early, and then the row.
                later = rows[min(value + 2 * _VALUES_AHEAD, len(rows) - 1)]
                prefetch(row_starts, later)
                prefetch(row_papers, later)
                soon = row_starts[rows[min(value + _VALUES_AHEAD, len(rows) - 1)]]
                prefetch(values, soon)
                prefetch(value_topics, soon)
                row = rows[value]
                if row < 0:
                    continue
                first = np.uint64(row_starts[row])
                end = np.uint64(row_starts[row + 1])
                dot = _ZERO
                squares = _TINY
                for entry in range(first, end):
                    dot += values[entry] * scores[np.uint32(value_topics[entry])]
                    squares += values[entry] * values[entry]
                weight = _ONE / (row_papers[row] + _ONE)
                agreed_weight = weight * dot * dot / (squares * score_squares)
                for entry in range(first, end):
                    count = values[entry]
                    column = np.uint32(value_topics[entry])
                    shares[source, column] += weight * count
                    agreed_shares[source, column] += agreed_weight * count
                mass[source] += weight * row_papers[row]
                agreed_mass[source] += agreed_weight * row_papers[row]
                papers[source] += row_papers[row]
            for topic in range(topics):
                is_likely[topic] |= shares[source, topic] > _LEAST_SHARE

        size = 0
        for topic in range(topics):
            likely[np.uint64(size)] = topic
            size += is_likely[topic]
        log_score_sum = log(score_sum)
        first_cell = np.uint64(found)
        for i in range(np.uint64(size)):
            cells[first_cell + i] = paper * topics + likely[i]
            features[first_cell + i, 0] = _HALF * logits[paper, likely[i]]
            features[first_cell + i, 1] = _HALF * log_prior[likely[i]] + np.float32(2)
            features[first_cell + i, 2] = log_score_sum
        for source in range(sources):
            for i in range(size):
                lifts[i] = shares[source, likely[i]] / prior[likely[i]]
                roots[i] = agreed_shares[source, likely[i]]
            per_mass = _ONE / (mass[source] + _HALF)
            per_agreed_mass = _ONE / (agreed_mass[source] + np.float32(1e-6))
            for i in range(size):  # A loop of its own, so that it is vectorised.
                lifts[i] = log((lifts[i] + _HALF) * per_mass)
                roots[i] = _THREE * np.sqrt(roots[i] * per_agreed_mass)
            support = log(_ONE + papers[source]) / np.float32(4)
            agreement = _THREE * agreed_mass[source] / (_ONE + agreed_mass[source])
            at = len(TEXT_FEATURES) + len(SOURCE_FEATURES) * source
            for i in range(np.uint64(size)):
                features[first_cell + i, at] = lifts[i]
                features[first_cell + i, at + 1] = roots[i]
                features[first_cell + i, at + 2] = support
                features[first_cell + i, at + 3] = agreement
        found += size
    return found


@simd_kernel
def _has_known_value(rows: np.ndarray, starts: np.ndarray, paper: int) -> bool:
    for source in range(len(starts)):
        for value in range(starts[source, paper], starts[source, paper + 1]):
            if rows[value] >= 0:
                return True
    return False
