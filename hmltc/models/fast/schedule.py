"""What one fit of the `fast` recipe does, in numbers. The driver reads this without importing torch."""

from dataclasses import dataclass

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Schedule:
    seed: int
    terms: int  # how many of the vocabulary's first terms have a row
    batch: int
    steps: int
    term_dropout: float
    rate: float  # of the terms' rows; both rates fall in a straight line to 0
    head_rate: float
    damping: float  # where Adagrad's sums start, which keeps the rows of rare terms small
    width: int | None = None  # of the network's embeddings; None for the linear part
    spread: float = 0.0  # of the embeddings at the start
    hidden_dropout: float = 0.0
