"""Views: separate measures of the similarity between each paper of the sample and each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hmltc.features.knn import nearest_rows
from hmltc.features.weighting import l1_normalise, l2_normalise
from hmltc.models.self_training.classes import RULED_OUT, Classes
from hmltc.models.self_training.space import centred

_GENERIC_BIAS = -3.0  # "General" lies amid its siblings, and would otherwise take their papers.

_NEIGHBOURS = 15
_PAPERS_PER_NEIGHBOUR = 100  # In a small sample, distant neighbours would be of other classes.
_SMOOTHING = 0.01  # the share that a class is taken to have among neighbours that lack it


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


def neighbour_graph(points: np.ndarray, max_searched: int = 25_000) -> sparse.csr_array:
    """Papers × papers: links both ways between each and its nearest. A row sums to 1, or is empty.

    An exact search costs the square of `max_searched`, so a larger sample is searched in parts.
    """
    parts = -(-len(points) // max_searched)
    sources = []
    targets = []
    for first in range(parts):
        rows = np.arange(first, len(points), parts)
        k = min(_NEIGHBOURS, len(rows) // _PAPERS_PER_NEIGHBOUR)
        cosines, found = nearest_rows(points[rows], points[rows], k, exclude_self=True)
        paper, rank = np.nonzero(cosines > 0)
        sources.append(rows[paper])
        targets.append(rows[found[paper, rank]])
    cells = (np.concatenate(sources), np.concatenate(targets))
    links = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=(len(points), len(points)))
    return l1_normalise(links + links.T)


def neighbour_view(graph: sparse.csr_array, probabilities: sparse.csr_array) -> View:
    """The log of each class's smoothed share among a paper's neighbours, less that of a class with none."""
    log_shares = (graph @ probabilities / _SMOOTHING).log1p().astype(np.float32)
    return View(log_shares, sparse.eye_array(probabilities.shape[1], dtype=np.float32, format="csr"))
