"""The few numbers that HierCon learns, and where they start (Li et al. 2019, Eq. 4, 6 and 13)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmltc.concepts.store import Concepts
from hmltc.models.hiercon.pooling import BINS

_SHARPNESS = 36.0  # logits per unit of cosine, at which the best share is about as often right as it says


@dataclass(frozen=True)
class Parameters:
    validity: np.ndarray  # W_0 of Eq. 4: log of the length, then the concept's own features
    importance: np.ndarray  # W_1 of Eq. 6: position, log of the length, in the title, log of IDF, quality
    steps: np.ndarray  # ω' of Eq. 13

    @classmethod
    def initial(cls, concepts: Concepts) -> Self:
        """The model for no examples. Evenly rising bin weights make relevance a multiple of mean cosine."""
        validity = np.zeros(1 + concepts.features.shape[1], np.float32)
        validity[0] = 2
        importance = np.array([-0.3, 0.7, 0.7, 1.3, 0.7], np.float32)
        return cls(validity, importance, np.full(BINS, 0.1 * _SHARPNESS, np.float32))
