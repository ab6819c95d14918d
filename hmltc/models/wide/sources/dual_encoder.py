"""Training one table of embeddings for papers and topics, under a sampled softmax."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from hmltc.features.csr import from_entries, row_numbers
from hmltc.features.int8 import quantise_in_blocks
from hmltc.features.quantised import QuantisedTable
from hmltc.models.adagrad import sparse_product
from hmltc.models.checkpoints import Checkpoints
from hmltc.models.minibatches import Minibatches, Shard, Window, batch_papers, rows_with_dropout
from hmltc.models.shared_table import SharedTable
from hmltc.models.wide.sampled_softmax import Softmax
from hmltc.models.wide.shards import PaperArrays
from hmltc.models.wide.sources.base import SourceData

_RATE = 0.2
_INITIAL_RANGE = 0.1
_EPOCHS = (4, 30)
_PAPER_DROPOUT = 0.3
_METADATA_DROPOUT = 0.6
_TOPIC_DROPOUT = 0.1
_RANDOM_NEGATIVES = 256  # Without them, a topic that has no example would never be pushed away from anything.
# A warm start needs a small share of the epochs, with the papers that are new to it repeated.
_WARM_EPOCHS = 0.12
_WARM_RATE = 0.12
_NEW_PAPER_REPEATS = 3


class EncoderTask(NamedTuple):
    """What the table is to learn."""

    inputs_of: Callable[[PaperArrays], sparse.csr_array]  # papers × the table's first rows
    text_rows: (
        int  # The later ones are metadata, which some papers lack. So each must be known by its text too.
    )
    topics: sparse.csr_array  # topics × the table's rows
    priors: np.ndarray  # each topic's logit before any paper is seen
    scale: float  # from cosines to logits


def train_table(task: EncoderTask, data: SourceData) -> tuple[torch.Tensor | None, float]:
    """The weights, which only the first worker gets, and the fraction of the fit that a checkpoint had done."""
    options = data.options
    context = data.context
    table = SharedTable.uniform(
        (task.topics.shape[1], options.width), _INITIAL_RANGE, 1, options.seed, context
    )
    checkpoints = Checkpoints(table, context)
    resumed_at = checkpoints.resume(options.warm_start)

    epochs = options.epochs or float(np.clip(2500 / math.sqrt(data.papers), *_EPOCHS))
    shards = list(data.shards)
    rate = _RATE
    if options.warm_start is not None:
        shards += list(options.new_shards) * _NEW_PAPER_REPEATS
        epochs *= _WARM_EPOCHS
        rate = _WARM_RATE
    papers = sum(shard.papers for shard in shards)
    size = batch_papers(papers)
    steps = math.ceil(epochs * math.ceil(papers / size))
    frequency = data.papers_per_topic / data.papers

    def read(own: Sequence[Shard]) -> Window:
        inputs, labels = data.stacked(own, task.inputs_of)
        return lambda rows, rng: (_with_dropout(inputs, rows, task.text_rows, rng), labels[rows])

    for step, (inputs, labels) in Minibatches(shards, read, size, steps, options.seed, context)(resumed_at):
        # The softmax is over the batch's own labels and some random topics. Each logit is corrected
        # by the chance that its topic is among them (Bengio and Senécal 2008).
        topics = labels.shape[1]
        sampled = np.union1d(labels.indices, step.rng.integers(topics, size=_RANDOM_NEGATIVES))
        chance = -np.expm1(-frequency[sampled] * labels.shape[0] - _RANDOM_NEGATIVES / topics)
        offsets = (task.priors[sampled] - np.log(chance)).astype(np.float32)
        sums = table.sums(_on_top(inputs, rows_with_dropout(task.topics, sampled, _TOPIC_DROPOUT, step.rng)))
        weights = np.diff(labels.indptr)[row_numbers(labels)] ** -0.5
        targets = from_entries(weights, np.searchsorted(sampled, labels.indices), labels.indptr, len(sampled))
        table.update(Softmax(targets, offsets, task.scale).gradient(sums, step.rng), rate * step.remaining)
        checkpoints.after(step)
    return checkpoints.finish(keep=options.is_parent), resumed_at


def quantised(weights: torch.Tensor, rows: int) -> QuantisedTable:
    """The first so many rows."""
    return quantise_in_blocks(lambda own: weights[own].cpu().numpy(), rows)


def embedded(weights: torch.Tensor, inputs: sparse.csr_array) -> QuantisedTable:
    """Vectors of unit length."""

    def embed(rows: slice) -> np.ndarray:
        sums = sparse_product(inputs[rows], weights)
        return functional.normalize(sums, dim=1, out=sums).cpu().numpy()

    return quantise_in_blocks(embed, inputs.shape[0])


def _with_dropout(
    inputs: sparse.csr_array, rows: np.ndarray, text_rows: int, rng: np.random.Generator
) -> sparse.csr_array:
    widths = np.where(rng.random(len(rows)) < _METADATA_DROPOUT, text_rows, inputs.shape[1])
    return rows_with_dropout(inputs, rows, _PAPER_DROPOUT, rng, widths)


def _on_top(papers: sparse.csr_array, topics: sparse.csr_array) -> sparse.csr_array:
    starts = np.append(papers.indptr, papers.nnz + topics.indptr[1:])
    values = np.append(papers.data, topics.data)
    return from_entries(values, np.append(papers.indices, topics.indices), starts, topics.shape[1])
