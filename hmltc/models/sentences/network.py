"""The encoder in torch: the transformer, its pooling and any dense layers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from hmltc.core.devices import choose_device
from hmltc.models.sentences.usage import DenseLayer, Usage

DENSE_WEIGHTS = "model.safetensors"
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}


class SentenceNetwork(nn.Module):
    def __init__(self, transformer: Any, usage: Usage, folder: Path, unpooled_tokens: int) -> None:
        super().__init__()
        self.transformer = transformer
        self.pooling = usage.pooling
        self.unpooled_tokens = unpooled_tokens
        self.dense = nn.Sequential(*(_dense_layer(layer, folder) for layer in usage.dense))
        self.eval()

    def forward(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """Texts × width. Padding is on the right, and with no mask there is none."""
        states = self.transformer(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        present = torch.ones_like(ids) if mask is None else mask
        pooled = (present * (present.cumsum(dim=1) > self.unpooled_tokens)).unsqueeze(-1).float()
        return self.dense(torch.cat([_POOLING[mode](states, pooled) for mode in self.pooling], dim=1))


def _dense_layer(layer: DenseLayer, folder: Path) -> nn.Module:
    stored = load_file(folder / layer.folder / DENSE_WEIGHTS)
    weights = {key.removeprefix("linear."): value for key, value in stored.items()}
    outputs, inputs = weights["weight"].shape
    linear = nn.Linear(inputs, outputs, bias="bias" in weights)
    linear.load_state_dict(weights)
    return nn.Sequential(linear, getattr(nn, layer.activation)())


def _weighted_mean(states: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (states * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1)


_POOLING: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask == 0, -1e9).amax(dim=1),
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda states, mask: _weighted_mean(states, mask) * mask.sum(dim=1).sqrt(),
    "weightedmean": lambda states, mask: _weighted_mean(states, mask * mask.cumsum(dim=1)),
    "lasttoken": lambda states, mask: _weighted_mean(
        states, mask * (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))
    ),
}


class TorchEncoding:
    """Runs a network on the CPU or on the GPU that is granted at each call, in float32 or bfloat16."""

    def __init__(self, network: SentenceNetwork, precision: str) -> None:
        network.transformer.to(getattr(torch, precision))
        self._network = network
        self._precision = precision
        self._device = torch.device("cpu")
        self._padding = getattr(network.transformer.config, "pad_token_id", None) or 0

    def __call__(self, rows: Sequence[list[int]]) -> np.ndarray:
        device = torch.device(choose_device())
        if device != self._device:
            self._network.to(device)
            self._device = device
        # bfloat16 rounds differently in batches of other shapes, and a CPU gains little from batches.
        is_unbatched = self._precision == "bfloat16" and device.type == "cpu"
        batch_tokens = 1 if is_unbatched else _BATCH_TOKENS[device.type]
        order = np.argsort([-len(row) for row in rows], kind="stable")  # Similar lengths need little padding.
        parts = []
        start = 0
        while start < len(rows):
            size = max(1, batch_tokens // len(rows[order[start]]))
            parts.append(self._run([rows[index] for index in order[start : start + size]]))
            start += size
        return np.concatenate(parts)[np.argsort(order)]

    def _run(self, rows: list[list[int]]) -> np.ndarray:
        longest = len(rows[0])
        ids = torch.tensor([row + [self._padding] * (longest - len(row)) for row in rows])
        mask = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
        with torch.inference_mode():
            return self._network(ids.to(self._device), mask.long().to(self._device)).cpu().numpy()
