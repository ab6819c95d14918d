"""The training loop of both parts: a table with a row for each term, under a small dense head."""

from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hmltc.core.arrays import save_arrays
from hmltc.features.quantised import QuantisedTable
from hmltc.models.adagrad import AdagradTable, sparse_product
from hmltc.models.plan import FitContext
from hmltc.models.term_model.kernels import NORM_EPSILON
from hmltc.models.term_model.schedule import WEIGHTS, TermSchedule
from hmltc.models.term_model.shards import VectorShards


class Head(nn.Module):
    def draw_dropout(self, sums: torch.Tensor) -> None:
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
        self._rng = rng
        self._mask: torch.Tensor | float = 1.0

    def draw_dropout(self, sums: torch.Tensor) -> None:
        self._mask = self._draw_mask(len(sums), len(self.gain))

    def _draw_mask(self, papers: int, units: int) -> torch.Tensor:
        return torch.from_numpy(_dropout_mask((papers, units), self._dropout, self._rng)).to(self.bias.device)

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

    def draw_dropout(self, sums: torch.Tensor) -> None:
        super().draw_dropout(sums)
        self._second_mask = self._draw_mask(len(sums), len(self.second_bias))

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        second = torch.addmm(self.second_bias, hidden, self.second_input).relu()
        return torch.addmm(super()._logits(hidden), second * self._second_mask, self.second_output)


def learn(shards: VectorShards, schedule: TermSchedule, context: FitContext) -> dict[str, float]:
    """Fit one part and save its arrays."""
    rng = np.random.default_rng(schedule.seed)  # One seeded RNG, so that runs repeat on any device.
    table, head = _initialise(shards, schedule, rng, context.device)
    optimiser = torch.optim.Adam(head.parameters(), fused=True)
    batches = islice(shards.batches(schedule.batch, schedule.terms, rng), schedule.steps)
    losses = []
    for step, (vectors, targets) in enumerate(batches):
        vectors.data *= _dropout_mask(vectors.data.shape, schedule.term_dropout, rng)
        vectors.eliminate_zeros()

        # Autograd stops at the sums. The table works out its own, sparse, gradient from theirs.
        sums = sparse_product(vectors, table.weights).requires_grad_()
        inputs = sums
        truth = torch.from_numpy(targets).to(context.device)
        if schedule.mixup:
            shares = torch.from_numpy(rng.beta(schedule.mixup, schedule.mixup, (len(targets), 1))).to(truth)
            inputs = torch.lerp(inputs.roll(1, 0), inputs, shares)
            truth = torch.lerp(truth.roll(1, 0), truth, shares)
        head.draw_dropout(inputs)
        if schedule.adversarial:
            inputs = inputs + _worst_step(head, inputs, truth, schedule.adversarial)
        logits = head(inputs)
        optimiser.zero_grad()
        logits.backward(_loss_gradient(logits, truth))

        decay = 1 - step / schedule.steps
        optimiser.param_groups[0]["lr"] = schedule.head_rate * decay
        optimiser.step()
        assert sums.grad is not None
        table.update(vectors, sums.grad, schedule.table_rate * decay)
        if step >= 0.9 * (schedule.steps - 1):
            loss = functional.binary_cross_entropy_with_logits(logits.detach(), truth, reduction="sum")
            losses.append(loss.item() / len(targets))
        context.report(step / schedule.steps)
    _save(table, head, context)
    return {"loss": float(np.mean(losses)), "steps": schedule.steps}


def _loss_gradient(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """That of the summed binary cross-entropy, which costs less to state than to have autograd find."""
    return logits.detach().sigmoid() - truth


def _worst_step(head: Head, sums: torch.Tensor, truth: torch.Tensor, share: float) -> torch.Tensor:
    """For each sum, the step of this share of its length that raises the loss most."""
    sums = sums.detach().requires_grad_()
    logits = head(sums)
    [gradient] = torch.autograd.grad(logits, sums, _loss_gradient(logits, truth))
    return share * sums.detach().norm(dim=1, keepdim=True) * functional.normalize(gradient, dim=1)


def _initialise(
    shards: VectorShards, schedule: TermSchedule, rng: np.random.Generator, device: str
) -> tuple[AdagradTable, Head]:
    """Each topic's bias starts at the log odds of its smoothed frequency."""
    frequency = (shards.topic_totals + 0.5) / (shards.papers + 1)
    bias = torch.from_numpy(np.log(frequency / (1 - frequency))).float()
    head: Head
    if schedule.width is None:
        weights = torch.zeros(schedule.terms, len(bias))
        head = LinearHead(bias)
    else:
        weights = _uniform((schedule.terms, schedule.width), schedule.initial_range, rng)
        if schedule.second_layer:
            head = TwoLayerHead(bias, schedule.width, schedule.second_layer, schedule.hidden_dropout, rng)
        else:
            head = NetworkHead(bias, schedule.width, schedule.hidden_dropout, rng)
    squares = torch.full((schedule.terms,), schedule.initial_accumulator, device=device)
    return AdagradTable(weights.to(device), squares), head.to(device)


def _save(table: AdagradTable, head: nn.Module, context: FitContext) -> None:
    quantised = QuantisedTable.quantise(table.weights.cpu().numpy())
    head_arrays = {name: value.cpu().numpy() for name, value in head.state_dict().items()}
    save_arrays(context.out / WEIGHTS, vars(quantised) | head_arrays)


def _uniform(shape: tuple[int, int], limit: float, rng: np.random.Generator) -> torch.Tensor:
    return torch.from_numpy(rng.random(shape, np.float32)).sub_(0.5).mul_(2 * limit)


def _dropout_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> np.ndarray:
    """Inverted dropout: what is kept is scaled up, so serving needs no correction."""
    return (rng.random(shape, np.float32) >= rate) / np.float32(1 - rate)
