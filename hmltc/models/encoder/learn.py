"""Fitting the head by log loss, on a worker."""

import math
from dataclasses import asdict

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from torch import nn
from torch.nn import functional

from hmltc.core.arrays import load_arrays, save_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.models.encoder.scorer import WEIGHTS, DenseHead
from hmltc.models.plan import FitContext

_RATE = 3e-3
_WARM_UP_STEPS = 30
_WEIGHT_DECAY = 0.05
_INPUT_NOISE = 0.8  # in standard deviations of the vectors
_DROPOUT = 0.2
_SAMPLE_PAPERS = 20_000


def learn_head(
    examples: Location, width: int, epochs: float, seed: int, context: FitContext
) -> dict[str, float]:
    stored = load_arrays(examples)
    vectors = stored["vectors"]
    targets = sparse_from(stored, "targets.")
    sample = vectors[:_SAMPLE_PAPERS].astype(np.float32)
    centre = sample.mean(axis=0)
    spread = max(float((sample - centre).std()), 1e-4)
    hidden, output = _layers(vectors.shape[1], width, targets, seed, context.device)
    optimiser = torch.optim.AdamW(
        [
            {"params": [hidden.weight, output.weight], "weight_decay": _WEIGHT_DECAY},
            {"params": [hidden.bias, output.bias], "weight_decay": 0},
        ],
        fused=True,
    )

    rng = np.random.default_rng(seed)  # One seeded RNG, so that runs repeat on any device.
    steps_per_epoch = math.ceil(len(vectors) / np.clip(len(vectors) // 60, 16, 256))
    steps = math.ceil(epochs * steps_per_epoch)
    losses = []
    for step in range(steps):
        if step % steps_per_epoch == 0:
            batches = np.array_split(rng.permutation(len(vectors)), steps_per_epoch)
            context.report(step / steps)
        rows = batches[step % steps_per_epoch]
        inputs = (vectors[rows] - centre) / spread
        inputs += _INPUT_NOISE * rng.standard_normal(inputs.shape, np.float32)
        kept = (rng.random((len(rows), width), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        activations = functional.silu(hidden(torch.from_numpy(inputs).to(context.device)))
        logits = output(activations * torch.from_numpy(kept).to(context.device))
        truth = torch.from_numpy(targets[rows].toarray()).to(context.device)
        loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum") / len(rows)
        for group in optimiser.param_groups:
            group["lr"] = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

    first = _array(hidden.weight).T / spread  # The standardisation is folded into the first layer.
    head = DenseHead(
        first, _array(hidden.bias) - centre @ first, _array(output.weight).T, _array(output.bias)
    )
    save_arrays(context.out / WEIGHTS, asdict(head))
    return {"loss": float(np.mean(losses[-steps_per_epoch:]))}


def _layers(
    inputs: int, width: int, targets: sparse.csr_array, seed: int, device: str
) -> tuple[nn.Linear, nn.Linear]:
    """At the start, each topic has about its frequency for a probability."""
    papers, topics = targets.shape
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        hidden = nn.Linear(inputs, width)
        output = nn.Linear(width, topics)
        output.weight.mul_(0.1)
        output.bias.copy_(torch.from_numpy(logit((targets.sum(axis=0) + 0.1) / (papers + 0.2))))
    return hidden.to(device), output.to(device)


def _array(weights: torch.Tensor) -> np.ndarray:
    return weights.detach().cpu().numpy()
