"""The one training loop: for a flat model, a binary one or a top, on CPUs or GPUs, on one worker or several."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from hmltc.core.arrays import save_arrays
from hmltc.core.errors import UsageError
from hmltc.models.plan import FitContext
from hmltc.models.scihtc.architecture import THRESHOLDS, WEIGHTS, LossWeights, TrainingSchedule
from hmltc.models.scihtc.datasets import Dataset, TensorBatch
from hmltc.models.scihtc.networks import set_weights, weights_of
from hmltc.models.scihtc.tokens import NO_TAG

# From 0.10 to 0.95. Those nearest to a half come first, and so win ties.
CANDIDATE_THRESHOLDS = np.array(sorted(range(10, 100, 5), key=lambda percent: abs(percent - 50))) / 100
_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class _DevResult:
    f1: float  # the mean over topics, each at its best threshold
    loss: float
    thresholds: np.ndarray


@dataclass(frozen=True)
class _Checkpoint:
    weights: Mapping[str, np.ndarray]
    metrics: dict[str, float]
    dev: _DevResult | None

    def beats(self, other: "_Checkpoint | None") -> bool:
        """By dev F1. The loss settles ties, which are the rule while a rare topic's F1 is still 0."""
        if other is None or other.dev is None or self.dev is None:
            return True
        return (self.dev.f1, -self.dev.loss) > (other.dev.f1, -other.dev.loss)


def learn(
    network: nn.Module, dataset: Dataset, schedule: TrainingSchedule, context: FitContext
) -> dict[str, float]:
    """Train with each loss from the network's present weights, and save the best epoch of all."""
    losses = schedule.losses if dataset.has_dev else schedule.losses[:1]
    initial_weights = weights_of(network)
    network.to(context.device)

    def report(losses_done: int, fraction: float) -> None:
        context.report((losses_done + fraction) / len(losses))

    best = None
    for number, loss in enumerate(losses):
        set_weights(network, initial_weights)
        checkpoint = _Trainer(network, dataset, schedule, loss, context).run(partial(report, number))
        if checkpoint.beats(best):
            best = checkpoint
    assert best is not None
    if context.rank == 0:
        save_arrays(context.out / WEIGHTS, best.weights)
        (context.out / THRESHOLDS).write_json(best.dev.thresholds.tolist() if best.dev else None)
    if best.dev is None:
        return best.metrics
    return best.metrics | {"dev_f1": best.dev.f1, "dev_loss": best.dev.loss}


class _Trainer:
    """One run of epochs with one loss, and with early stopping."""

    def __init__(
        self,
        network: nn.Module,
        dataset: Dataset,
        schedule: TrainingSchedule,
        loss: LossWeights,
        context: FitContext,
    ) -> None:
        self.network = network
        self.dataset = dataset
        self.schedule = schedule
        self.loss = loss
        self.context = context
        self.device = torch.device(context.device)
        self.optimizer = torch.optim.Adam(network.parameters(), schedule.learning_rate, fused=True)
        self.mixed_precision = self.device.type == "cuda"
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.mixed_precision)

    def run(self, report: Callable[[float], None]) -> _Checkpoint:
        rng = np.random.default_rng([self.schedule.seed, self.context.rank])
        torch.manual_seed(int(rng.integers(2**31)))
        epochs = self.schedule.epochs
        best = None
        for epoch in range(1, epochs + 1):
            self.network.train()
            for step, (batch, total_papers) in enumerate(self.dataset.train(rng)):
                self._step(batch, total_papers)
                report((epoch - 1 + step / self.dataset.steps) / epochs)
            checkpoint = self._checkpoint(epoch)
            if best is None or checkpoint.beats(best):
                best = checkpoint
            elif epoch - best.metrics["epoch"] >= self.schedule.patience:
                break
        assert best is not None
        return replace(best, metrics=best.metrics | {"epochs_run": epoch})

    def _forward(self, batch: TensorBatch) -> dict[str, Tensor]:
        inputs = [tensor.to(self.device) for tensor in batch.inputs]
        return self.network(*inputs)

    def _step(self, batch: TensorBatch | None, total_papers: int) -> None:
        """A worker with no papers in this step still takes it, since the others wait for its gradients."""
        self.optimizer.zero_grad()
        if batch is None:
            loss = torch.zeros((), device=self.device, requires_grad=True)
        else:
            with torch.autocast(self.device.type, torch.float16, enabled=self.mixed_precision):
                outputs = self._forward(batch)
            loss = summed_loss(outputs, batch, self.loss) / total_papers
        self.scaler.scale(loss).backward()
        if self.context.workers > 1:
            _all_reduce_gradients(self.network)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def _checkpoint(self, epoch: int) -> _Checkpoint:
        weights = weights_of(self.network)
        if not all(math.isfinite(array.sum()) for array in weights.values()):
            raise UsageError(f"Training diverged in epoch {epoch}. Lower the learning rate.")
        dev = self._evaluate() if self.dataset.has_dev else None
        return _Checkpoint(weights, {"epoch": epoch} | asdict(self.loss), dev)

    @torch.no_grad()
    def _evaluate(self) -> _DevResult:
        self.network.eval()
        counts = torch.zeros((3, len(CANDIDATE_THRESHOLDS), self.dataset.outputs), device=self.device)
        total_loss = torch.zeros((), device=self.device)
        decisions = torch.zeros((), device=self.device)
        for batch in self.dataset.dev():
            logits = self._forward(batch)["topics"]
            truth = batch.targets.to(self.device)
            counts += count_decisions(logits.sigmoid(), truth)
            total_loss += cross_entropy(logits, truth, reduction="sum")
            decisions += truth.numel()
        if self.context.workers > 1:
            for total in (counts, total_loss, decisions):
                torch.distributed.all_reduce(total)
        f1, thresholds = best_thresholds(counts.cpu().numpy())
        return _DevResult(float(f1.mean()), float(total_loss / decisions), thresholds)


def summed_loss(outputs: Mapping[str, Tensor], batch: TensorBatch, weights: LossWeights) -> Tensor:
    """Sadat and Caragea 2022, Eq. 2, summed over papers, so that workers' unequal batches add up."""
    logits = outputs["topics"].float()
    targets = batch.targets.to(logits.device)
    positive_weight = logits.new_tensor(weights.positive_weight)
    by_topic = cross_entropy(logits, targets, pos_weight=positive_weight, reduction="none")
    topic_loss = by_topic.mean(dim=1).sum()
    if "keywords" not in outputs or batch.tags is None:
        return topic_loss
    tags = batch.tags.to(logits.device)
    has_tag = tags != NO_TAG
    by_token = cross_entropy(outputs["keywords"].float(), (tags == 1).float(), reduction="none") * has_tag
    keyword_loss = (by_token.sum(dim=1) / has_tag.sum(dim=1).clamp(min=1)).sum()
    return weights.alpha * topic_loss + weights.beta * keyword_loss


def count_decisions(scores: Tensor, truth: Tensor) -> Tensor:
    """True positives, predicted positives and actual positives: 3 × candidate thresholds × topics."""
    thresholds = scores.new_tensor(CANDIDATE_THRESHOLDS)
    predicted = (scores >= thresholds[:, None, None]).float()
    true_positives = (predicted * truth).sum(dim=1)
    actual = truth.sum(dim=0).expand(len(thresholds), -1)
    return torch.stack([true_positives, predicted.sum(dim=1), actual])


def best_thresholds(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `count_decisions` to each topic's best F1, and the threshold that gives it."""
    true_positives, predicted, actual = counts
    f1 = 2 * true_positives / np.maximum(predicted + actual, 1)
    return f1.max(axis=0), CANDIDATE_THRESHOLDS[f1.argmax(axis=0)]


def _all_reduce_gradients(network: nn.Module) -> None:
    """Sum the workers' gradients in one message. A parameter with no gradient here adds zeros."""
    parameters = list(network.parameters())
    gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    torch.distributed.all_reduce(flat)
    sums = flat.split([each.numel() for each in parameters])
    for parameter, gradient in zip(parameters, sums, strict=True):
        parameter.grad = gradient.view_as(parameter)
