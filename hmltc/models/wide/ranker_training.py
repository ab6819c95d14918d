"""Fitting the ranker by log loss, so that its scores are probabilities before any calibration.

A listwise loss beside it ranks no better, and makes the surest scores less precise.
"""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hmltc.models.wide.ranker import Ranker, RankerExamples

_STEPS_PER_EPOCH = 600
_LEAST_BATCH = 256  # candidates
_RATE = 0.01
_WARM_UP_STEPS = 30
_WEIGHT_DECAY = 0.05


class _Network(nn.Module):
    def __init__(self, features: int, hidden: tuple[int, int], prior: float) -> None:
        super().__init__()
        self.first = nn.Linear(features, hidden[0])
        self.second = nn.Linear(*hidden)
        self.context = nn.Linear(*hidden, bias=False)
        self.output = nn.Linear(hidden[1], 1, bias=False)
        self.linear = nn.Linear(features, 1)
        nn.init.zeros_(self.linear.weight)
        nn.init.constant_(self.linear.bias, prior)

    def forward(self, rows: torch.Tensor, paper: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        hidden = functional.silu(self.first(rows))
        sums = hidden.new_zeros(len(sizes), hidden.shape[1]).index_add(0, paper, hidden)
        context = self.context(sums / sizes[:, None])
        hidden = functional.silu(self.second(hidden) + context.index_select(0, paper))
        return (self.output(hidden) + self.linear(rows))[:, 0]


def train_ranker(
    examples: RankerExamples, seed: int, device: str, hidden: tuple[int, int] = (64, 32), epochs: int = 6
) -> Ranker:
    features, is_label, _ = examples
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    inputs = np.ascontiguousarray(features - mean)
    # A floor, so that a feature which hardly varies is not blown up.
    spread = np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs)).clip(min=0.01)
    inputs /= spread
    labels = is_label.sum()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = _Network(features.shape[1], hidden, math.log((labels + 1) / (len(is_label) - labels + 1)))
    _descend(
        network.to(device), examples._replace(features=inputs), epochs, np.random.default_rng(seed), device
    )

    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    # Fold the standardisation into the weights that read the features.
    first = (weights["first.weight"] / spread).T
    linear = weights["linear.weight"][0] / spread
    return Ranker(
        lowest=features.min(axis=0),
        highest=features.max(axis=0),
        linear=linear,
        first=first,
        first_bias=weights["first.bias"] - mean @ first,
        second=weights["second.weight"].T,
        second_bias=weights["second.bias"],
        output=weights["output.weight"][0],
        bias=weights["linear.bias"] - mean @ linear,
        context=weights["context.weight"].T,
    )


def _descend(
    network: _Network, examples: RankerExamples, epochs: int, rng: np.random.Generator, device: str
) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    starts = examples.sizes.cumsum() - examples.sizes
    papers = np.flatnonzero(examples.sizes)
    per_epoch = min(_STEPS_PER_EPOCH, math.ceil(len(examples.is_label) / _LEAST_BATCH), len(papers))
    batches = [batch for _ in range(epochs) for batch in np.array_split(rng.permutation(papers), per_epoch)]
    for step, batch in enumerate(batches):
        sizes = examples.sizes[batch]
        paper = np.repeat(np.arange(len(batch)), sizes)
        rows = np.arange(len(paper)) + (starts[batch] - sizes.cumsum() + sizes)[paper]
        arrays = (examples.features[rows], examples.is_label[rows].astype(np.float32), paper, sizes)
        features, targets, paper_of_row, row_counts = (torch.from_numpy(array).to(device) for array in arrays)

        logits = network(features, paper_of_row, row_counts)
        loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(batch)
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / len(batches))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
