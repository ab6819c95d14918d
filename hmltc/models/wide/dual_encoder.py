"""Training one table of embeddings for papers and topics, under a sampled softmax."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from hmltc.features.csr import from_entries, row_numbers, select
from hmltc.features.hashing import KeyTable
from hmltc.features.int8 import quantise_in_blocks
from hmltc.features.quantised import QuantisedTable
from hmltc.models.adagrad import AdagradTable, sparse_product
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.minibatches import LearningOptions, dropout, minibatches

_RATE = 0.2
_INITIAL_RANGE = 0.1
_PAPER_DROPOUT = 0.3
_METADATA_DROPOUT = 0.6
_TOPIC_DROPOUT = 0.1
_RANDOM_NEGATIVES = 256  # Without them, a topic that has no example would never be pushed away from anything.
# A warm start needs a small share of the epochs, with the papers that are new to it repeated.
_WARM_EPOCHS = 0.12
_WARM_RATE = 0.12
_NEW_PAPER_REPEATS = 3
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class _EncoderCheckpoint:
    keys: KeyTable  # of the rows, since another fit has other terms
    weights: QuantisedTable
    squares: np.ndarray


class DualEncoder:
    def __init__(
        self,
        topics: sparse.csr_array,
        row_keys: np.ndarray,
        priors: np.ndarray,
        scale: float,
        options: LearningOptions,
    ) -> None:
        """`topics` has each topic's inputs. A paper's inputs are the first columns of the same table."""
        self._row_keys = row_keys
        self._topics = topics
        self._priors = priors
        self._scale = scale
        self._options = options
        # One seeded RNG, so that runs repeat on any device.
        self._rng = np.random.default_rng(options.seed)
        weights = self._tensor(self._rng.random((topics.shape[1], options.width), np.float32))
        weights.sub_(0.5).mul_(2 * _INITIAL_RANGE)
        self._table = AdagradTable(weights, torch.ones(len(weights), device=options.device))
        if options.warm_start is not None:
            self._restore(load_mapped(options.warm_start, _EncoderCheckpoint))

    def _restore(self, checkpoint: _EncoderCheckpoint) -> None:
        earlier = checkpoint.keys.find(self._row_keys)
        known = np.flatnonzero(earlier >= 0)
        for first in range(0, len(known), _BLOCK_ROWS):
            rows = known[first : first + _BLOCK_ROWS]
            self._table.weights[self._tensor(rows)] = self._tensor(checkpoint.weights[earlier[rows]])
            self._table.squares[self._tensor(rows)] = self._tensor(checkpoint.squares[earlier[rows]])

    def finish(self) -> QuantisedTable:
        """The table as it is stored. This also leaves the checkpoint, if one is wanted."""
        table = quantise_in_blocks(lambda rows: self._table.weights[rows].cpu().numpy(), len(self._row_keys))
        if self._options.checkpoint is not None:
            squares = self._table.squares.cpu().numpy()
            save_mapped(
                self._options.checkpoint, _EncoderCheckpoint(KeyTable.of(self._row_keys), table, squares)
            )
        return table

    def embed(self, inputs: sparse.csr_array) -> np.ndarray:
        sums = sparse_product(self._in_table(inputs), self._table.weights)
        return functional.normalize(sums, dim=1, out=sums).cpu().numpy()

    def train(self, papers: sparse.csr_array, labels: sparse.csr_array, first_metadata_row: int) -> None:
        """Inputs from `first_metadata_row` on are left out of some papers, which must be known by their text too."""
        count, topics = labels.shape
        papers = self._in_table(papers)
        frequency = np.bincount(labels.indices, minlength=topics) / count
        epochs = self._options.epochs or float(np.clip(2500 / math.sqrt(count), 4, 30))
        examples = np.arange(count)
        rate = _RATE
        if self._options.warm_start is not None:
            examples = np.append(examples, np.tile(examples[: self._options.new_papers], _NEW_PAPER_REPEATS))
            epochs *= _WARM_EPOCHS
            rate = _WARM_RATE
        for places, remaining in minibatches(len(examples), epochs, self._rng):
            rows = examples[places]
            # The softmax is over the batch's own labels and some random topics. Each logit is corrected
            # by the chance that its topic is among them (Bengio and Senécal 2008).
            batch_labels = labels[rows]
            sampled = np.union1d(batch_labels.indices, self._rng.integers(topics, size=_RANDOM_NEGATIVES))
            chance = -np.expm1(-frequency[sampled] * len(rows) - _RANDOM_NEGATIVES / topics)
            offsets = (self._priors[sampled] - np.log(chance)).astype(np.float32)
            both = [
                dropout(self._hide_metadata(papers[rows], first_metadata_row), _PAPER_DROPOUT, self._rng),
                dropout(self._topics[sampled], _TOPIC_DROPOUT, self._rng),
            ]
            inputs = self._in_table(sparse.vstack(both, "csr"))
            gradient = self._gradient(inputs, batch_labels, sampled, offsets)
            self._table.update(inputs, gradient, rate * remaining)
            self._options.report(1 - remaining)

    def _hide_metadata(self, papers: sparse.csr_array, first_row: int) -> sparse.csr_array:
        is_text = papers.indices < first_row
        if is_text.all():
            return papers
        shows_metadata = self._rng.random(papers.shape[0]) >= _METADATA_DROPOUT
        return select(papers, is_text | shows_metadata[row_numbers(papers)])

    def _gradient(
        self, inputs: sparse.csr_array, labels: sparse.csr_array, sampled: np.ndarray, offsets: np.ndarray
    ) -> torch.Tensor:
        """Of the loss with respect to `inputs @ table`, where the papers' rows come before the topics'."""
        sums = sparse_product(inputs, self._table.weights).requires_grad_()
        vectors = functional.normalize(sums, dim=1)
        papers = vectors[: labels.shape[0]].detach()
        topics = vectors[labels.shape[0] :].detach()
        logits = torch.addmm(self._tensor(offsets), papers, topics.T, alpha=self._scale)

        rows = row_numbers(labels).astype(np.int64)
        weights = (np.diff(labels.indptr)[rows] ** -0.5).astype(np.float32)
        columns = np.searchsorted(sampled, labels.indices)
        slopes = softmax_gradient(logits, self._tensor(rows), self._tensor(columns), self._tensor(weights))
        vectors.backward(torch.cat([slopes @ topics, slopes.T @ papers]).mul_(self._scale))
        assert sums.grad is not None
        return sums.grad

    def _in_table(self, inputs: sparse.csr_array) -> sparse.csr_array:
        return from_entries(inputs.data, inputs.indices, inputs.indptr, len(self._table.weights))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._options.device)


def softmax_gradient(
    logits: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """The gradient of a weighted loss in which each label competes only with the topics that are not labels.

    A label's loss is -log(e^label / (e^label + the sum of e^negative)). It is worked out in place in `logits`,
    since autograd would make several copies of them.
    """
    label_logits = logits[rows, columns]
    logits[rows, columns] = -1e4
    shift = logits.amax(dim=1)
    odds = logits.sub_(shift[:, None]).clamp_(min=-40).exp_()  # Denormal numbers are very slow.
    negatives = odds.sum(dim=1)[rows]
    factors = weights / ((label_logits - shift[rows]).clamp(max=40).exp() + negatives)
    odds.mul_(torch.zeros_like(shift).index_add_(0, rows, factors)[:, None])
    odds[rows, columns] = -factors * negatives
    return odds
