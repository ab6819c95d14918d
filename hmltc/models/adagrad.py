"""Training a table with a row for each term, from sparse inputs. It imports torch, so import it in a fit."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from hmltc.core.compiled import kernel, prefetch, simd_kernel
from hmltc.features.csr import from_entries, kernel_arrays


@dataclass
class AdagradTable:
    """Weights under row-wise Adagrad (Duchi, Hazan and Singer 2011), updating only the rows in a batch."""

    weights: torch.Tensor  # terms × width
    squares: torch.Tensor  # each row's running sum of mean squared gradients

    def update(self, vectors: sparse.csr_array, gradient: torch.Tensor, rate: float) -> None:
        """Step against `gradient`, which is that of the loss with respect to `vectors @ weights`."""
        if self.weights.device.type == "cpu":
            self.update_compiled(vectors, gradient, rate)
        else:
            self.update_with_torch(vectors, gradient, rate)

    def update_compiled(self, vectors: sparse.csr_array, gradient: torch.Tensor, rate: float) -> None:
        """Touches each row once, where torch passes over all of them several times."""
        used_terms, by_term = _transpose_used(vectors)
        _step(
            self.weights.numpy(),
            self.squares.numpy(),
            used_terms,
            *kernel_arrays(by_term),
            gradient.contiguous().numpy(),
            float(rate),
        )

    def update_with_torch(self, vectors: sparse.csr_array, gradient: torch.Tensor, rate: float) -> None:
        used_terms, by_term = _transpose_used(vectors)
        rows = torch.from_numpy(used_terms).to(gradient.device)
        row_gradients = sparse_product(by_term, gradient)
        mean_squares = torch.linalg.vector_norm(row_gradients, dim=1).square() / row_gradients.shape[1]
        squares = self.squares[rows] + mean_squares
        self.squares[rows] = squares
        steps = row_gradients.mul_(-rate * squares.rsqrt()[:, None])
        self.weights.index_add_(0, rows, steps)


def sparse_product(matrix: sparse.csr_array, dense: torch.Tensor) -> torch.Tensor:
    """`matrix @ dense` through `embedding_bag`, which is several times as fast as sparse autograd."""
    indices = torch.from_numpy(matrix.indices).to(dense.device)
    indptr = torch.from_numpy(matrix.indptr).to(dense.device)
    values = torch.from_numpy(matrix.data).to(dense.device)
    return functional.embedding_bag(
        indices, dense, indptr, mode="sum", per_sample_weights=values, include_last_offset=True
    )


def _transpose_used(vectors: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """The terms in use, and those terms × papers, at a cost that does not grow with the vocabulary."""
    slots = np.zeros(2 << vectors.nnz.bit_length(), np.int32)
    terms, values, papers, starts = _by_term(*kernel_arrays(vectors), slots)
    return terms, from_entries(values, papers, starts, vectors.shape[0])


@kernel
def _by_term(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort. `slots` is a zeroed hash table from each term to its number among those in use, plus 1."""
    mask = np.uint32(len(slots) - 1)
    terms = np.empty(len(columns), np.int64)
    numbers = np.empty(len(columns), np.uint32)
    ends = np.zeros(len(columns) + 2, np.int32)
    used = 0
    for entry, term in enumerate(columns):
        slot = np.uint32(np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[slot] and terms[slots[slot] - 1] != term:
            slot = (slot + np.uint32(1)) & mask
        if not slots[slot]:
            terms[used] = term
            used += 1
            slots[slot] = used
        numbers[entry] = slots[slot]
        ends[np.uint32(slots[slot] + 1)] += 1
    ends = np.cumsum(ends[: used + 2])

    term_values = np.empty_like(values)
    papers = np.empty(len(columns), np.int32)
    for paper in range(len(starts) - 1):
        for entry in range(np.uint64(starts[paper]), np.uint64(starts[paper + 1])):
            place = np.uint32(ends[numbers[entry]])
            ends[numbers[entry]] += 1
            term_values[place] = values[entry]
            papers[place] = paper
    return terms[:used], term_values, papers, ends[: used + 1]


@simd_kernel
def _step(
    weights: np.ndarray,
    squares: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    papers: np.ndarray,
    starts: np.ndarray,
    gradient: np.ndarray,
    rate: float,
) -> None:
    width = weights.shape[1]
    row_gradient = np.empty(width, np.float32)
    for used in range(len(terms)):
        later = terms[min(used + 2, len(terms) - 1)]
        prefetch(squares, later)
        for offset in range(0, width, 16):
            prefetch(weights, later * width + offset)

        for i in range(width):
            row_gradient[i] = 0
        for entry in range(starts[used], starts[used + 1]):
            value = values[entry]
            of_paper = gradient[papers[entry]]
            for i in range(width):
                row_gradient[i] += value * of_paper[i]

        total = np.float32(0)
        for i in range(width):
            total += row_gradient[i] * row_gradient[i]
        squares[terms[used]] += total / width
        factor = np.float32(rate / np.sqrt(squares[terms[used]]))
        row = weights[terms[used]]
        for i in range(width):
            row[i] -= factor * row_gradient[i]
