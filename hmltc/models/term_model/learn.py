"""The training loop of both parts: a table with a row for each term, under a small dense head."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hmltc.core.arrays import save_arrays
from hmltc.features.int8 import quantise_in_blocks
from hmltc.models.checkpoints import Checkpoints
from hmltc.models.minibatches import Minibatches, Shard, Window, seeded
from hmltc.models.plan import FitContext
from hmltc.models.shared_table import SharedTable, add_up_gradients
from hmltc.models.term_model.kernels import NORM_EPSILON
from hmltc.models.term_model.schedule import WEIGHTS, TermSchedule
from hmltc.models.term_model.shards import HeldVectors, VectorShards

_LOSS_STEPS = 100  # The loss is reported over the last so many.


class Head(nn.Module):
    def draw_dropout(self, papers: int, rng: np.random.Generator) -> None:
        """Choose the units that this step drops, however many passes it makes."""


class LinearHead(Head):
    """Its parameters are named as the fields of `LinearModel`, which serves them."""

    def __init__(self, bias: torch.Tensor) -> None:
        super().__init__()
        self.bias = nn.Parameter(bias)

    def forward(self, sums: torch.Tensor) -> torch.Tensor:
        return sums + self.bias


class NetworkHead(Head):
    """Its parameters are named as the fields of `ShallowNetwork`, which serves them."""

    def __init__(self, bias: torch.Tensor, width: int, dropout: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.output = nn.Parameter(_uniform((width, len(bias)), width**-0.5, rng))
        self.bias = nn.Parameter(bias)
        self._dropout = dropout
        self._mask: torch.Tensor | float = 1.0

    def draw_dropout(self, papers: int, rng: np.random.Generator) -> None:
        self._mask = self._draw_mask((papers, len(self.gain)), rng)

    def _draw_mask(self, shape: tuple[int, int], rng: np.random.Generator) -> torch.Tensor:
        """Inverted dropout: what is kept is scaled up, so serving needs no correction."""
        mask = (rng.random(shape, np.float32) >= self._dropout) / np.float32(1 - self._dropout)
        return torch.from_numpy(mask).to(self.bias.device)

    def forward(self, sums: torch.Tensor) -> torch.Tensor:
        hidden = functional.layer_norm(sums, self.gain.shape, self.gain, self.shift, NORM_EPSILON)
        hidden = functional.gelu(hidden, approximate="tanh")
        return self._logits(hidden * self._mask)

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bias, hidden, self.output)


class TwoLayerHead(NetworkHead):
    """Its parameters are named as the fields of `TwoLayerNetwork`, which serves them."""

    def __init__(
        self, bias: torch.Tensor, width: int, units: int, dropout: float, rng: np.random.Generator
    ) -> None:
        super().__init__(bias, width, dropout, rng)
        self.second_input = nn.Parameter(_uniform((width, units), width**-0.5, rng))
        self.second_bias = nn.Parameter(torch.zeros(units))
        self.second_output = nn.Parameter(_uniform((units, len(bias)), units**-0.5, rng))
        self._second_mask: torch.Tensor | float = 1.0

    def draw_dropout(self, papers: int, rng: np.random.Generator) -> None:
        super().draw_dropout(papers, rng)
        self._second_mask = self._draw_mask((papers, len(self.second_bias)), rng)

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        second = torch.addmm(self.second_bias, hidden, self.second_input).relu()
        return torch.addmm(super()._logits(hidden), second * self._second_mask, self.second_output)


def learn(shards: VectorShards, schedule: TermSchedule, context: FitContext) -> dict[str, float]:
    """Fit one part and save its arrays. All of the context's workers call this at once."""
    shape = (schedule.terms, schedule.width or len(shards.topic_totals))
    table = SharedTable.uniform(
        shape, schedule.initial_range, schedule.initial_accumulator, schedule.seed, context
    )
    head = _first_head(shards, schedule).to(context.device)
    optimiser = torch.optim.Adam(head.parameters(), fused=True)
    checkpoints = Checkpoints(table, context, optimiser)
    resumed_at = checkpoints.resume()

    def read(own: Sequence[Shard]) -> Window:
        return partial(HeldVectors.read(own, schedule.terms).batch, schedule.term_dropout)

    batches = Minibatches(shards.shards, read, schedule.batch, schedule.steps, schedule.seed, context)
    losses = []
    for step, (vectors, targets) in batches(resumed_at):
        # Autograd stops at the sums. The table works out its own, sparse, gradient from theirs.
        sums = table.sums(vectors).requires_grad_()
        truth = torch.from_numpy(targets).to(context.device)
        logits, truth = _forward(head, sums, truth, schedule, step.rng)
        optimiser.zero_grad()
        logits.backward(_loss_gradient(logits, truth))
        add_up_gradients(head.parameters(), context)

        optimiser.param_groups[0]["lr"] = schedule.head_rate * step.remaining
        optimiser.step()
        assert sums.grad is not None
        table.update(sums.grad, schedule.table_rate * step.remaining)
        if step.number >= step.steps - _LOSS_STEPS:
            loss = functional.binary_cross_entropy_with_logits(logits.detach(), truth, reduction="sum")
            losses.append(loss.item() / len(targets))
        checkpoints.after(step)
    if (weights := checkpoints.finish()) is not None:
        _save(weights, head, context)
    return {"resumed_at": resumed_at} | ({"loss": float(np.mean(losses))} if losses else {})


def _forward(
    head: Head, sums: torch.Tensor, truth: torch.Tensor, schedule: TermSchedule, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits of a training step, and their targets, which mixup changes."""
    if schedule.mixup:
        shares = torch.from_numpy(rng.beta(schedule.mixup, schedule.mixup, (len(truth), 1))).to(truth)
        sums = torch.lerp(sums.roll(1, 0), sums, shares)
        truth = torch.lerp(truth.roll(1, 0), truth, shares)
    head.draw_dropout(len(sums), rng)
    if schedule.adversarial:
        sums = sums + _worst_step(head, sums, truth, schedule.adversarial)
    return head(sums), truth


def _loss_gradient(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """That of the summed binary cross-entropy, which costs less to state than to have autograd find."""
    return logits.detach().sigmoid() - truth


def _worst_step(head: Head, sums: torch.Tensor, truth: torch.Tensor, share: float) -> torch.Tensor:
    """For each sum, the step of this share of its length that raises the loss most."""
    sums = sums.detach().requires_grad_()
    logits = head(sums)
    [gradient] = torch.autograd.grad(logits, sums, _loss_gradient(logits, truth))
    return share * sums.detach().norm(dim=1, keepdim=True) * functional.normalize(gradient, dim=1)


def _first_head(shards: VectorShards, schedule: TermSchedule) -> Head:
    """The same on every worker. Each topic's bias starts at the log odds of its smoothed frequency."""
    frequency = (shards.topic_totals + 0.5) / (shards.papers + 1)
    bias = torch.from_numpy(np.log(frequency / (1 - frequency))).float()
    rng = seeded(schedule.seed, "head")
    if schedule.width is None:
        return LinearHead(bias)
    if schedule.second_layer:
        return TwoLayerHead(bias, schedule.width, schedule.second_layer, schedule.hidden_dropout, rng)
    return NetworkHead(bias, schedule.width, schedule.hidden_dropout, rng)


def _save(weights: torch.Tensor, head: nn.Module, context: FitContext) -> None:
    quantised = quantise_in_blocks(lambda rows: weights[rows].cpu().numpy(), len(weights))
    head_arrays = {name: value.cpu().numpy() for name, value in head.state_dict().items()}
    save_arrays(context.out / WEIGHTS, vars(quantised) | head_arrays)


def _uniform(shape: tuple[int, int], limit: float, rng: np.random.Generator) -> torch.Tensor:
    return torch.from_numpy(rng.random(shape, np.float32)).sub_(0.5).mul_(2 * limit)
