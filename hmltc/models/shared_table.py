"""One table that all the workers of a fit train together. It imports torch, so import it in a fit.

Each worker draws batches of its own, and holds every n-th row of the table. In a step it sends each entry of its
batch to the worker that has the row, and gets back partial sums. Then it sends out the sums' gradient. So a step is
exactly that of one worker on all their batches, and what is sent does not grow with the table.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import distributed

from hmltc.core.compiled import kernel
from hmltc.features.csr import from_entries, kernel_arrays
from hmltc.models.adagrad import AdagradTable, sparse_product
from hmltc.models.minibatches import seeded
from hmltc.models.plan import FitContext


class SharedTable:
    def __init__(self, rows: int, own: AdagradTable, context: FitContext) -> None:
        """`own` has the rows `context.rank::context.workers`."""
        self.rows = rows
        self.own = own
        self._workers = context.workers
        self._device = context.device
        self._inputs = sparse.csr_array((0, 0))  # of the step under way, for this worker's rows
        self._sizes: list[int] = []  # of each worker's batch in it

    @classmethod
    def uniform(
        cls, shape: tuple[int, int], limit: float, accumulator: float, seed: int, context: FitContext
    ) -> Self:
        """With weights within plus or minus `limit`."""
        rows, width = shape
        own_rows = len(range(context.rank, rows, context.workers))
        weights = seeded(seed, "table", context.rank).random((own_rows, width), np.float32)
        on_device = torch.from_numpy(weights).sub_(0.5).mul_(2 * limit).to(context.device)
        squares = torch.full((own_rows,), float(accumulator), device=context.device)
        return cls(rows, AdagradTable(on_device, squares), context)

    def sums(self, inputs: sparse.csr_array) -> torch.Tensor:
        """`inputs @ table`. All workers call this at once, and then `update`."""
        if self._workers == 1:
            self._inputs = inputs
            return sparse_product(inputs, self.own.weights)
        size = inputs.shape[0]
        self._inputs, self._sizes = self._send_to_owners(inputs)
        parts = _exchange(sparse_product(self._inputs, self.own.weights), self._sizes, [size] * self._workers)
        return parts.view(self._workers, size, -1).sum(dim=0)

    def update(self, gradient: torch.Tensor, rate: float) -> None:
        """Step against the gradient of the loss with respect to the last `sums`."""
        if self._workers > 1:
            copies = gradient.repeat(self._workers, 1)
            gradient = _exchange(copies, [len(gradient)] * self._workers, self._sizes)
        self.own.update(self._inputs, gradient, rate)

    def _send_to_owners(self, inputs: sparse.csr_array) -> tuple[sparse.csr_array, list[int]]:
        """All workers' batches × this worker's rows, and the size of each batch."""
        entries, counts = _by_owner(*kernel_arrays(inputs), self._workers)
        headers = np.column_stack([counts, np.full(self._workers, inputs.shape[0])])
        one_each = [1] * self._workers
        their_counts, sizes = self._exchange_arrays(headers, one_each, one_each).T
        paper, row, value = self._exchange_arrays(entries, counts.tolist(), their_counts.tolist()).T
        paper = paper + np.repeat(sizes.cumsum() - sizes, their_counts)
        starts = np.searchsorted(paper, np.arange(sizes.sum() + 1))
        matrix = from_entries(
            value.copy().view(np.float32), row.copy(), starts, max(1, len(self.own.weights))
        )
        return matrix, sizes.tolist()

    def _exchange_arrays(self, rows: np.ndarray, sent: Sequence[int], received: Sequence[int]) -> np.ndarray:
        return _exchange(torch.from_numpy(rows).to(self._device), sent, received).cpu().numpy()


def _exchange(rows: torch.Tensor, sent: Sequence[int], received: Sequence[int]) -> torch.Tensor:
    """Send each worker so many of the rows, in turn. In Gloo this is twice as quick as the other collectives."""
    theirs = rows.new_empty((sum(received), *rows.shape[1:]))
    distributed.all_to_all_single(theirs, rows, list(received), list(sent))
    return theirs


def add_up_gradients(parameters: Iterable[torch.Tensor], context: FitContext) -> None:
    """For the dense layers, of which each worker has a copy."""
    if context.workers == 1:
        return
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    joined = torch.cat([gradient.ravel() for gradient in gradients])
    distributed.all_reduce(joined)
    for gradient, total in zip(gradients, joined.split([each.numel() for each in gradients]), strict=True):
        gradient.copy_(total.view_as(gradient))


def any_worker(is_true: bool, context: FitContext) -> bool:
    """Whether it is true for any of them. Each waits here for the others."""
    if context.workers == 1:
        return is_true
    votes = torch.tensor([int(is_true)], device=context.device)
    distributed.all_reduce(votes)
    return bool(votes.item())


@kernel
def _by_owner(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, workers: int
) -> tuple[np.ndarray, np.ndarray]:
    """The entries, worker by worker, as paper, row among that worker's, and the value's bits; and their counts."""
    divisor = np.uint32(workers)
    counts = np.zeros(workers, np.int64)
    for column in columns:
        counts[np.uint32(column) % divisor] += 1
    places = np.cumsum(counts) - counts
    bits = values.view(np.int32)
    entries = np.empty((len(columns), 3), np.int32)
    for paper in range(len(starts) - 1):
        for entry in range(starts[paper], starts[paper + 1]):
            row, owner = divmod(np.uint32(columns[entry]), divisor)
            place = places[owner]
            entries[place, 0] = paper
            entries[place, 1] = row
            entries[place, 2] = bits[entry]
            places[owner] = place + 1
    return entries, counts
