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
        self._rank = context.rank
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
        self._inputs, self._sizes = self._send_to_owners(inputs)
        parts = sparse_product(self._inputs, self.own.weights).split(self._sizes)
        total = parts[self._rank]
        theirs = total.new_empty((self._workers, *total.shape))
        _exchange(parts, theirs.unbind())
        for worker in range(self._workers):
            if worker != self._rank:
                total += theirs[worker]
        return total

    def update(self, gradient: torch.Tensor, rate: float) -> None:
        """Step against the gradient of the loss with respect to the last `sums`."""
        if self._workers > 1:
            gradient = _gathered([gradient.contiguous()] * self._workers, self._sizes)
        self.own.update(self._inputs, gradient, rate)

    def _send_to_owners(self, inputs: sparse.csr_array) -> tuple[sparse.csr_array, list[int]]:
        """All workers' batches × this worker's rows, and the size of each batch."""
        lengths, rows, values = _by_owner(*kernel_arrays(inputs), self._workers)
        counts = lengths.sum(axis=1)
        headers = np.column_stack([counts, np.full(self._workers, inputs.shape[0])])
        their_counts, sizes = self._gathered_arrays(headers[:, None], [1] * self._workers).T

        # A message has the papers' lengths, then the entries' rows, then their values.
        messages = [
            np.concatenate([lengths[owner], rows[owner, :count], values[owner, :count].view(np.int32)])
            for owner, count in enumerate(counts)
        ]
        parts = np.column_stack([sizes, their_counts, their_counts])
        pieces = np.split(self._gathered_arrays(messages, parts.sum(axis=1).tolist()), parts.cumsum()[:-1])
        lengths, rows, bits = (np.concatenate(pieces[part::3]) for part in range(3))
        starts = np.append(0, lengths.cumsum())
        return from_entries(
            bits.view(np.float32), rows, starts, max(1, len(self.own.weights))
        ), sizes.tolist()

    def _gathered_arrays(self, sent: Iterable[np.ndarray], sizes: list[int]) -> np.ndarray:
        return _gathered([torch.from_numpy(rows).to(self._device) for rows in sent], sizes).cpu().numpy()


def _exchange(sent: Sequence[torch.Tensor], received: Sequence[torch.Tensor]) -> None:
    """Send each other worker its tensor, and fill the one for what it sends back.

    Gloo's collectives would copy this worker's own part too, and wait for a thread of theirs.
    """
    others = [worker for worker in range(len(sent)) if worker != distributed.get_rank()]
    operations = [distributed.P2POp(distributed.irecv, received[worker], worker) for worker in others]
    operations += [distributed.P2POp(distributed.isend, sent[worker], worker) for worker in others]
    for request in distributed.batch_isend_irecv(operations):
        request.wait()


def _gathered(sent: Sequence[torch.Tensor], sizes: list[int]) -> torch.Tensor:
    """The rows that all workers send to this one, in their order. `sizes` says how many each sends."""
    rank = distributed.get_rank()
    rows = sent[rank].new_empty((sum(sizes), *sent[rank].shape[1:]))
    received = rows.split(sizes)
    received[rank].copy_(sent[rank])
    _exchange(sent, received)
    return rows


def add_up_gradients(parameters: Iterable[torch.Tensor], context: FitContext) -> None:
    """For the dense layers, of which each worker has a copy."""
    if context.workers == 1:
        return
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    joined = torch.cat([gradient.ravel() for gradient in gradients])
    if context.workers == 2:  # One message each way is quicker than a ring.
        joined = _gathered([joined[None]] * 2, [1, 1]).sum(dim=0)
    else:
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
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each worker: how many of each paper's entries are its own, their rows among its own, their values."""
    divisor = np.uint32(workers)
    lengths = np.zeros((workers, len(starts) - 1), np.int32)
    own_rows = np.empty((workers, len(columns)), np.int32)
    own_values = np.empty((workers, len(columns)), np.float32)
    places = np.zeros(workers, np.uint32)
    for paper in range(len(starts) - 1):
        for entry in range(np.uint64(starts[paper]), np.uint64(starts[paper + 1])):
            row, owner = divmod(np.uint32(columns[entry]), divisor)
            own_rows[owner, places[owner]] = row
            own_values[owner, places[owner]] = values[entry]
            places[owner] += 1
            lengths[owner, paper] += 1
    return lengths, own_rows, own_values
