"""How common each word is in everyday language, by the lists of the wordfreq package."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.text.tokens import TOKENISER, UNSPACED, content_keys

_NUMBERS = [str(number) for number in range(10, 2100)]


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
    if words:
        # The lists write every longer number as zeros, which would make any year look like a technical term.
        words += _NUMBERS
        frequencies += [wordfreq.word_frequency(number, "en", "small") for number in _NUMBERS]
    texts = pa.array(words, pa.string())
    keys, starts = content_keys(texts, TOKENISER)
    # A word such as "don't" is cut in two, and its parts are no words. A Chinese word's characters are.
    parts = np.diff(starts)
    is_unspaced = pc.match_substring_regex(texts, UNSPACED).to_numpy(zero_copy_only=False)
    is_counted = np.repeat((parts == 1) | is_unspaced, parts)
    distinct, inverse = np.unique(keys[is_counted], return_inverse=True)
    summed = np.bincount(inverse, np.repeat(frequencies, parts)[is_counted])
    return distinct, summed / summed.sum()
