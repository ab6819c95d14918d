"""What the papers nearest to a paper say about its class."""

import numpy as np
from scipy import sparse

from hmltc.features.knn import nearest_rows
from hmltc.features.weighting import l1_normalise
from hmltc.models.self_training.views import View

_NEIGHBOURS = 15
_PAPERS_PER_NEIGHBOUR = 100  # In a small sample, distant neighbours would be of other classes.
_MAX_SEARCHED = 25_000  # An exact search takes the square of this, so a larger sample is searched in parts.
_SMOOTHING = 0.01  # the share that a class is taken to have among neighbours that lack it


def neighbour_graph(points: np.ndarray) -> sparse.csr_array:
    """Papers × papers: links both ways between each and its nearest. A row sums to 1, or is empty."""
    parts = -(-len(points) // _MAX_SEARCHED)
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
