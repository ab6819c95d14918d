"""Fitting the ranker by log loss, so that its scores are probabilities before any calibration."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hmltc.models.wide.ranker import Ranker

_STEPS_PER_EPOCH = 400
_LEAST_BATCH = 256
_RATE = 0.005
_WARM_UP_STEPS = 30
_WEIGHT_DECAY = 0.05


class _Network(nn.Module):
    def __init__(self, features: int, hidden: tuple[int, int], prior: float) -> None:
        super().__init__()
        self.first = nn.Linear(features, hidden[0])
        self.second = nn.Linear(*hidden)
        self.output = nn.Linear(hidden[1], 1, bias=False)
        self.linear = nn.Linear(features, 1)
        nn.init.zeros_(self.linear.weight)
        nn.init.constant_(self.linear.bias, prior)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        hidden = functional.relu(self.second(functional.relu(self.first(rows))))
        return (self.output(hidden) + self.linear(rows))[:, 0]


def train_ranker(
    features: np.ndarray,
    is_label: np.ndarray,
    seed: int,
    device: str,
    hidden: tuple[int, int] = (64, 32),
    epochs: int = 6,
) -> Ranker:
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    inputs = features - mean
    # A floor, so that a feature which hardly varies is not blown up.
    spread = np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs)).clip(min=0.01)
    inputs /= spread
    labels = is_label.sum()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = _Network(features.shape[1], hidden, math.log((labels + 1) / (len(is_label) - labels + 1)))
    rows = torch.from_numpy(inputs).to(device)
    targets = torch.from_numpy(is_label.astype(np.float32)).to(device)
    _descend(network.to(device), rows, targets, epochs, np.random.default_rng(seed))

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
    )


def _descend(
    network: _Network, rows: torch.Tensor, targets: torch.Tensor, epochs: int, rng: np.random.Generator
) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    per_epoch = min(_STEPS_PER_EPOCH, math.ceil(len(rows) / _LEAST_BATCH))
    steps = epochs * per_epoch
    step = 0
    for _ in range(epochs):
        for batch in torch.from_numpy(rng.permutation(len(rows))).to(rows.device).tensor_split(per_epoch):
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
            loss = functional.binary_cross_entropy_with_logits(
                network(rows.index_select(0, batch)), targets[batch]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            step += 1
