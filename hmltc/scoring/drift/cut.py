"""The typicality below which a text is unfamiliar."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmltc.scoring.drift.lexicon import WordFigures

OUTSIDE_FRACTION = 0.01
_BAND_ENDS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)  # in words
_MIN_BAND_TEXTS = 200
TITLE_WORDS = 15  # the most that a text has if it counts as a title alone
_OUTSIDE_FRACTION_OF_TITLES = 0.025


@dataclass(frozen=True)
class FamiliarityCut:
    """The mean of a few weights varies more than that of many, so the cut depends on a text's length."""

    lengths: np.ndarray  # rising, in words
    typicalities: np.ndarray

    @classmethod
    def fit(cls, reference: WordFigures) -> Self:
        """From texts of all lengths, each of which has a word, and none of which the lexicon has counted."""
        lengths = []
        typicalities = []
        for is_in_band in _bands(reference.words):
            lengths.append(np.median(reference.words[is_in_band]))
            # This is the quantile below which a new text falls with just that probability.
            typicalities.append(
                np.quantile(reference.typicality[is_in_band], OUTSIDE_FRACTION, method="weibull")
            )
        return cls(np.array(lengths), np.array(typicalities))

    def stricter_on_titles(self, titles: WordFigures) -> Self:
        """For a model that learned from longer texts: one floor for all lengths of title.

        Among papers, the shortest titles are the odd ones, such as "Hitting the wall". A cut that lets in 99%
        of just those lets in the title of any book.
        """
        floor = np.quantile(titles.typicality, _OUTSIDE_FRACTION_OF_TITLES, method="weibull")
        raised = np.where(self.lengths <= TITLE_WORDS, self.typicalities.clip(min=floor), self.typicalities)
        return type(self)(self.lengths, raised)

    def is_familiar(self, figures: WordFigures) -> np.ndarray:
        cuts = np.interp(np.log(figures.words.clip(min=1)), np.log(self.lengths), self.typicalities)
        return (figures.typicality >= cuts) & (figures.unknown < figures.words)


def _bands(words: np.ndarray) -> list[np.ndarray]:
    """Masks of the texts of about one length, shortest first. A band with too few texts joins the next."""
    bands = []
    is_left = np.ones(len(words), dtype=bool)
    for end in _BAND_ENDS:
        is_in_band = is_left & (words <= end)
        if min(is_in_band.sum(), (words > end).sum()) >= _MIN_BAND_TEXTS:
            bands.append(is_in_band)
            is_left = words > end
    return [*bands, is_left]
