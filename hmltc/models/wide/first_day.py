"""How `wide` ranks before it has labels enough to learn that from.

`python benchmarks/first_day.py DATA --fit-weights` prints these weights, from the dev splits of several
vocabularies.
"""

from collections.abc import Sequence

import numpy as np

SOURCES = ("neighbours", "names", "characters", "related", "usage")
THRESHOLD = 0.11
BIAS = -7.71
WEIGHTS = {
    "total_top_score": -0.66,
    "names.ends_title_word": -0.49,
    "names.in_abstract": 0.79,
    "names.stands_alone": 0.22,
    "names.words": 0.09,
    "names.rivals": 1.42,
    "characters.title_cosine": 3.62,
    "characters.best_title_cosine": -1.15,
    "characters.share_in_text": 2.07,
    "characters.qualifier_in_text": 1.16,
    "characters.name_length": 0.67,
    "characters.within_top": -1.4,
    "characters.like_top": 0.68,
    "related.child_of_top": 0.56,
    "related.sibling_of_top": 0.37,
    "usage.ubiquity": -0.97,
    "usage.title_share": 0.37,
    "usage.repeats": 0.3,
}
# These sources have nothing to say without labels or an encoder, so the fit above cannot weigh them.
_OTHER_WEIGHTS = {"neighbours.nearest": 8.0, "pretrained.prototype_cosine": 6.0}


def fixed_weights(features: Sequence[str]) -> np.ndarray:
    """A weight for each of these features, and then the bias."""
    weights = WEIGHTS | _OTHER_WEIGHTS
    return np.array([*(weights.get(name, 0) for name in features), BIAS])
