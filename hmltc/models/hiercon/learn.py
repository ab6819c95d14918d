"""Fitting HierCon's attention and bin weights to examples, with torch (Li et al. 2019, Eq. 4 to 13)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag

from hmltc.models.hiercon.attention import MASKED
from hmltc.models.hiercon.examples import ExampleSample
from hmltc.models.hiercon.scorer import HierConParameters

_LEARNING_RATE = 0.05
_PRIOR_PRECISION = 4.0  # of a Gaussian prior around the initial values


class HierConNetwork(nn.Module):
    """The logits of a sample's examples. `histograms` is the sample's concepts × topics × bins."""

    def __init__(self, initial: HierConParameters, sample: ExampleSample, histograms: np.ndarray) -> None:
        super().__init__()
        self.validity = nn.Parameter(torch.tensor(initial.validity))
        self.importance = nn.Parameter(torch.tensor(initial.importance))
        self.steps = nn.Parameter(torch.tensor(initial.steps))
        self._histograms = torch.from_numpy(histograms)
        self._concept = torch.from_numpy(sample.candidates.concept)
        self._validity_features = torch.from_numpy(sample.candidates.validity)
        self._importance_features = torch.from_numpy(sample.candidates.importance)

    def forward(self) -> Tensor:
        absent = self._concept < 0
        candidate_logits = self._validity_features @ self.validity  # Eq. 4
        within_group = candidate_logits.masked_fill(absent, float(MASKED)).softmax(2)  # Eq. 5
        group_logits = (within_group * (self._importance_features @ self.importance)).sum(2)  # Eq. 6
        among_groups = group_logits.masked_fill(absent[..., 0], float(MASKED)).softmax(1)  # Eq. 7
        relevance = self._histograms @ self.steps.relu().cumsum(0)  # Eq. 13, 11
        weights = (among_groups[..., None] * within_group).flatten(1)
        concept = self._concept.clamp(min=0).flatten(1)
        return embedding_bag(concept, relevance, mode="sum", per_sample_weights=weights)  # Eq. 8, 10


def learn(
    network: HierConNetwork, targets: np.ndarray, epochs: int, report: Callable[[float], None]
) -> tuple[HierConParameters, dict[str, float]]:
    """Full-batch training with cross-entropy over all nodes. Gives the parameters and the fit's metrics."""
    truth = torch.from_numpy(targets)
    initial = [value.detach().clone() for value in network.parameters()]
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    losses = []
    for epoch in range(epochs):
        loss = cross_entropy(network(), truth)
        pairs = zip(network.parameters(), initial, strict=True)
        squared_distance = sum(((value - start) ** 2).sum() for value, start in pairs)
        penalty = _PRIOR_PRECISION * squared_distance / (2 * len(truth))
        optimiser.zero_grad()
        (loss + penalty).backward()
        optimiser.step()
        losses.append(loss.item())
        report((epoch + 1) / epochs)
    arrays = {name: value.detach().numpy() for name, value in network.named_parameters()}
    metrics = {"first_loss": losses[0], "loss": losses[-1], "examples": len(truth)}
    return HierConParameters(**arrays), metrics
