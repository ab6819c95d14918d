"""What a network is made of and how it is trained, as plain values that can be stored and sent to workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

WEIGHTS = "weights.safetensors"
THRESHOLDS = "thresholds.json"


@dataclass(frozen=True)
class Design:
    encoder: str
    options: dict[str, Any]  # the encoder's own arguments
    outputs: int
    labels_keywords: bool


@dataclass(frozen=True)
class Loss:
    """alpha × the topic loss + beta × the keyword loss (Sadat and Caragea 2022, Eq. 2)."""

    positive_weight: float
    alpha: float
    beta: float


@dataclass(frozen=True)
class Schedule:
    epochs: int
    patience: int
    learning_rate: float
    batch_size: int  # over all workers together
    losses: Sequence[Loss]  # Each is tried, from the same first weights.
    seed: int
