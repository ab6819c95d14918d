"""Views: separate measures of the similarity between each paper of the sample and each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hmltc.features.weighting import l2_normalise
from hmltc.models.self_training.classes import RULED_OUT, Classes
from hmltc.models.self_training.space import centred

_GENERIC_BIAS = -3.0  # "General" lies amid its siblings, and would otherwise take their papers.


@dataclass(frozen=True)
class View:
    """Papers × classes as two thin or sparse factors, which are multiplied out only a batch at a time."""

    papers: np.ndarray | sparse.csr_array  # papers × features
    classes: np.ndarray | sparse.csr_array  # features × classes

    def similarity(self, rows: slice | np.ndarray) -> np.ndarray:
        product = self.papers[rows] @ self.classes
        return product.toarray() if sparse.issparse(product) else product

    @property
    def covers(self) -> np.ndarray:
        """Whether each class has any feature in this view."""
        return abs(self.classes).sum(axis=0) > 0


WeightedViews = Sequence[tuple[float, View]]


def prototype_view(papers: np.ndarray, topics: np.ndarray, classes: Classes, text_worth: int) -> View:
    """A class's prototype lies between its text and its examples' centroid: halfway, with `text_worth` examples."""
    example_weight = np.sqrt(classes.examples.sum(axis=1) / text_worth)[:, None]
    centroids = l2_normalise(classes.examples @ papers)
    prototypes = centred(topics[classes.columns]) + example_weight * centroids
    return View(papers, l2_normalise(prototypes).T.astype(np.float32))


def covered_classes(views: WeightedViews) -> np.ndarray:
    """Whether any view knows something of each class."""
    return np.any([view.covers for _, view in views], axis=0)


def initial_bias(views: WeightedViews, is_generic: np.ndarray, classes: Classes) -> np.ndarray:
    """Rules out the classes that no view covers, and holds back topics with only a generic name."""
    bias = _GENERIC_BIAS * is_generic[classes.columns]
    return np.where(covered_classes(views), bias, RULED_OUT).astype(np.float32)
