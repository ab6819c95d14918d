"""The few numbers that HierCon learns, and where they start (Li et al. 2019, Eq. 4, 6 and 13)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models.hiercon.pooling import BIN_WIDTH, BINS

_SHARPNESS = 36.0  # logits per unit of cosine, at which the top probability is roughly calibrated


@dataclass(frozen=True)
class HierConParameters:
    validity: np.ndarray  # W_0 of Eq. 4: log of the length, then the concept's own features
    importance: np.ndarray  # W_1 of Eq. 6: position, log of the length, in the title, log of IDF, quality
    steps: np.ndarray  # ω' of Eq. 13

    @classmethod
    def initial(cls, concepts: Concepts) -> Self:
        """The model for no examples. Evenly rising bin weights make relevance a multiple of mean cosine."""
        validity = np.zeros(1 + concepts.features.shape[1], np.float32)
        validity[0] = 2  # The longest candidate of a super-concept wins.
        importance = np.array([-0.3, 0.7, 0.7, 1.3, 0.7], np.float32)
        steps = np.full(BINS, BIN_WIDTH * _SHARPNESS, np.float32)
        return cls(validity, importance, steps)
