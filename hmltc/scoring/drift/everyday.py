"""How common each word is in everyday language, by the lists of the wordfreq package."""

from functools import cache

import numpy as np
import pyarrow as pa

from hmltc.data.text.tokens import content_keys


@cache
def everyday_words(languages: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys of these languages' common words, and their probabilities among content words.

    A language for which there is no list adds nothing.
    """
    import wordfreq  # Only training needs its lists.

    words: list[str] = []
    frequencies: list[float] = []
    for language in languages:
        if language in wordfreq.available_languages("small"):
            listed = wordfreq.get_frequency_dict(language, "small")
            words += listed.keys()
            frequencies += listed.values()
    keys, starts = content_keys(pa.array(words, pa.string()))
    is_one_word = np.diff(starts) == 1  # Not a stop word, nor one that is cut in two, such as "don't".
    distinct, inverse = np.unique(keys[starts[:-1][is_one_word]], return_inverse=True)
    summed = np.bincount(inverse, np.array(frequencies)[is_one_word])
    return distinct, summed / summed.sum()
