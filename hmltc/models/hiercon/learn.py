"""Fitting HierCon's attention and bin weights to examples, with torch (Li et al. 2019, Eq. 4 to 13)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag

from hmltc.models.hiercon.attention import ABSENT
from hmltc.models.hiercon.lesson import Lesson
from hmltc.models.hiercon.parameters import Parameters

_RATE = 0.05
_PRIOR = 4.0  # the precision of a Gaussian prior around the starting values


class Network(nn.Module):
    """The logits of a lesson's examples. `table` holds the histograms of its concepts and topics."""

    def __init__(self, start: Parameters, lesson: Lesson, table: np.ndarray) -> None:
        super().__init__()
        self.validity = nn.Parameter(torch.tensor(start.validity))
        self.importance = nn.Parameter(torch.tensor(start.importance))
        self.steps = nn.Parameter(torch.tensor(start.steps))
        self._table = torch.from_numpy(table)
        self._concept = torch.from_numpy(lesson.candidates.concept)
        self._validity = torch.from_numpy(lesson.candidates.validity)
        self._importance = torch.from_numpy(lesson.candidates.importance)

    def forward(self) -> Tensor:
        absent = self._concept < 0
        selected = (self._validity @ self.validity).masked_fill(absent, float(ABSENT)).softmax(2)  # Eq. 4, 5
        logits = (selected * (self._importance @ self.importance)).sum(2)  # Eq. 6
        important = logits.masked_fill(absent[..., 0], float(ABSENT)).softmax(1)  # Eq. 7
        relevance = self._table @ self.steps.relu().cumsum(0)  # Eq. 13, 11
        weights = (important[..., None] * selected).flatten(1)
        concept = self._concept.clamp(min=0).flatten(1)
        return embedding_bag(concept, relevance, mode="sum", per_sample_weights=weights)  # Eq. 8, 10


def learn(
    network: Network, targets: np.ndarray, epochs: int, report: Callable[[float], None]
) -> tuple[Parameters, dict[str, float]]:
    """Cross-entropy over all nodes, with every example in every step."""
    truth, start = torch.from_numpy(targets), [value.detach().clone() for value in network.parameters()]
    optimiser, losses = torch.optim.Adam(network.parameters(), _RATE), []
    for epoch in range(epochs):
        loss = cross_entropy(network(), truth)
        drift = sum(((now - then) ** 2).sum() for now, then in zip(network.parameters(), start, strict=True))
        optimiser.zero_grad()
        (loss + _PRIOR * drift / (2 * len(truth))).backward()
        optimiser.step()
        losses.append(loss.item())
        report((epoch + 1) / epochs)
    learned = Parameters(**{name: value.detach().numpy() for name, value in network.named_parameters()})
    return learned, {"first_loss": losses[0], "loss": losses[-1], "examples": len(truth)}
