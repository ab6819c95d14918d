"""The gradient of the dual encoder's loss, in which each label competes only with the topics that are not labels.

A label's loss is -log(e^label / (e^label + the sum of e^negative)), times its weight. It imports torch.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from hmltc.core.compiled import simd_kernel
from hmltc.core.elementary import exp
from hmltc.features.coarse_cosines import CoarseTable
from hmltc.features.csr import kernel_arrays, row_numbers

_LEAST_SLOPE = 0.02
_PAPERS_AT_ONCE = 64  # so that their logits stay in the CPU's cache


class Softmax(NamedTuple):
    labels: sparse.csr_array  # papers × the sampled topics, with each label's weight
    offsets: np.ndarray  # of those topics' logits
    scale: float  # from cosines to logits

    def gradient(self, sums: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        """With respect to `sums`, which has the papers' rows and then the topics', and is overwritten."""
        lengths = torch.linalg.vector_norm(sums, dim=1, keepdim=True).clamp_(min=1e-12)
        vectors = sums.div_(lengths)
        if vectors.device.type == "cpu":
            gradient = torch.from_numpy(self.sampled_gradient(vectors.numpy(), rng))
        else:
            gradient = self.exact_gradient(vectors)
        # Normalising passes on only the part of the gradient that is at right angles to the vector.
        along = torch.linalg.vecdot(gradient, vectors)[:, None]
        return gradient.addcmul_(vectors, along, value=-1).mul_(self.scale / lengths)

    def exact_gradient(self, vectors: torch.Tensor) -> torch.Tensor:
        """With respect to unit vectors, but for the scale. Autograd would make several copies of the logits."""
        arrays = (
            self.offsets,
            row_numbers(self.labels),
            self.labels.indices.astype(np.int64),
            self.labels.data,
        )
        offsets, rows, columns, weights = (torch.from_numpy(array).to(vectors.device) for array in arrays)
        papers, topics = vectors.split(self.labels.shape)
        logits = torch.addmm(offsets, papers, topics.T, alpha=self.scale)
        label_logits = logits[rows, columns]
        logits[rows, columns] = -1e4
        shift = logits.amax(dim=1)
        slopes = logits.sub_(shift[:, None]).exp_()
        negatives = slopes.sum(dim=1)[rows]
        factors = weights / ((label_logits - shift[rows]).clamp(max=40).exp() + negatives)
        slopes.mul_(torch.zeros_like(shift).index_add_(0, rows, factors)[:, None])
        slopes[rows, columns] = -factors * negatives
        return torch.cat([slopes @ topics, slopes.T @ papers])

    def sampled_gradient(self, vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The same on average, and several times as quick on a CPU.

        Nearly all slopes are tiny. Each of those is rounded at random, to 0 or to the least that counts.
        """
        papers, topics = self.labels.shape
        table = CoarseTable.of(vectors[papers:])
        cuts = _LEAST_SLOPE * rng.random(papers + topics, np.float32)
        gradient = np.zeros_like(vectors)
        for first in range(0, papers, _PAPERS_AT_ONCE):
            logits = table.logits(
                vectors[first : min(papers, first + _PAPERS_AT_ONCE)], self.scale, self.offsets
            )
            _add_gradient(logits, first, *kernel_arrays(self.labels), cuts, vectors, gradient)
        return gradient


@simd_kernel
def _add_pair(slope: np.float32, paper: int, topic: int, vectors: np.ndarray, gradient: np.ndarray) -> None:
    for one, other in ((paper, topic), (topic, paper)):
        target = gradient[one]
        source = vectors[other]
        for i in range(len(target)):
            target[i] += slope * source[i]


@simd_kernel
def _add_gradient(
    logits: np.ndarray,
    first_paper: int,
    weights: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    cuts: np.ndarray,
    vectors: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Overwrites the logits, which are too small to overflow, since they are scaled cosines."""
    first_topic = len(starts) - 1
    label_odds = np.empty(logits.shape[1], np.float32)
    for row in range(len(logits)):
        paper = first_paper + row
        odds = logits[row]
        for topic in range(len(odds)):
            odds[topic] = exp(odds[topic])
        for label in range(starts[paper], starts[paper + 1]):
            label_odds[columns[label]] = odds[columns[label]]
            odds[columns[label]] = 0
        negatives = np.float32(0)
        for topic in range(len(odds)):
            negatives += odds[topic]

        factors = np.float32(0)
        for label in range(starts[paper], starts[paper + 1]):
            factor = weights[label] / (label_odds[columns[label]] + negatives)
            factors += factor
            _add_pair(-factor * negatives, paper, first_topic + columns[label], vectors, gradient)
        own_cuts = cuts[paper:]
        for topic in range(len(odds)):
            slope = factors * odds[topic]
            if slope > own_cuts[topic]:
                _add_pair(max(slope, np.float32(_LEAST_SLOPE)), paper, first_topic + topic, vectors, gradient)
