"""Pseudo-documents as bags of words, as in WeSTClass (Meng et al., CIKM 2018) and the authors' code."""

import numpy as np
from scipy.special import softmax

from hmltc.features.knn import nearest_rows

_NEAREST_WORDS = 50


def bags_of_words(
    directions: np.ndarray,
    vectors: np.ndarray,
    background: np.ndarray,
    noise: float,
    length: int,
    random: np.random.Generator,
) -> np.ndarray:
    """A row of words for each direction. A word comes from `background`, running text, with probability `noise`.

    Otherwise it is one of the words nearest to the direction, by the softmax of their cosines.
    """
    cosines, nearest = nearest_rows(directions, vectors, _NEAREST_WORDS)
    counts = random.multinomial(length, softmax(cosines.astype(np.float64), axis=1))
    words = random.permuted(np.repeat(nearest.ravel(), counts.ravel()).reshape(-1, length), axis=1)
    is_noise = random.random(words.shape) < noise
    words[is_noise] = random.choice(background, is_noise.sum())
    return words
