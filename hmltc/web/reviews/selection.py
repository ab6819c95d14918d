"""Which papers are most worth labelling: those that the model is unsure of, and that are unlike each other."""

import heapq

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.data.taxonomy.columns import owners
from hmltc.features.vocabulary import Vocabulary

POOL_SIZE = 2000
"""How many of the most uncertain papers to choose from. Time and memory grow with its square."""

_TERMS = 50_000


def uncertainty(candidates: pa.ListArray) -> np.ndarray:
    """For each paper, 1 less the margin between its last likely topic and the next best.

    A topic is likely from a score of 0.5, and the best always counts as likely. With one topic a paper this is
    margin sampling (Scheffer et al. 2001). A paper in which the model found nothing gets 0.
    """
    rows = owners(candidates)
    scores = candidates.flatten().field("place").to_numpy().clip(0, 1)
    best = np.zeros(len(candidates), np.float32)
    np.maximum.at(best, rows, scores)
    is_likely = scores >= np.minimum(best[rows], 0.5)
    last_likely = best.copy()
    np.minimum.at(last_likely, rows[is_likely], scores[is_likely])
    next_best = np.zeros(len(candidates), np.float32)
    np.maximum.at(next_best, rows[~is_likely], scores[~is_likely])
    is_tied = (best <= 0.5) & (np.bincount(rows[is_likely], minlength=len(best)) > 1)
    margin = np.where(is_tied, 0, last_likely - next_best)
    return np.where(best > 0, 1 - margin, 0).astype(np.float32)


def most_worth_labelling(pool: Papers, weights: np.ndarray, labelled: Papers, count: int) -> list[int]:
    """The positions of up to `count` papers of the pool, best first.

    A paper of the pool is covered as far as its TF-IDF cosine to the nearest labelled or chosen one. Each choice
    adds the most weighted cover. So a paper that stands for many comes early, and its near copies come last. This
    is facility location, by the lazy greedy rule (Minoux 1978).
    """
    vocabulary = Vocabulary.learn([pool], _TERMS)
    vectors = vocabulary.vectors(pool)
    similarity = (vectors @ vectors.T).toarray()
    cover = (vocabulary.vectors(labelled) @ vectors.T).toarray().max(axis=0, initial=0)

    def gain(position: int) -> float:
        return float(np.maximum(similarity[position] - cover, 0) @ weights)

    # Gains only fall as cover grows, so an old gain is an upper bound.
    bounds = [(-gain(position), position) for position in range(len(pool))]
    heapq.heapify(bounds)
    chosen: list[int] = []
    while bounds and len(chosen) < count:
        _, position = heapq.heappop(bounds)
        current = gain(position)
        if bounds and current < -bounds[0][0]:
            heapq.heappush(bounds, (-current, position))
        else:
            chosen.append(position)
            np.maximum(cover, similarity[position], out=cover)
    return chosen
