"""Running a network with PyTorch, on a GPU where one is granted."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from hmltc.core.arrays import load_arrays
from hmltc.core.devices import choose_device
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.models.scihtc.architecture import Architecture
from hmltc.models.scihtc.networks import SciHtcNetwork, set_weights
from hmltc.models.scihtc.tokens import padded

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}  # A CPU is fastest on what its caches hold.


class TorchRuntime:
    def __init__(self, architecture: Architecture, device: str | None = None) -> None:
        self._fixed_device = device
        self._device = torch.device(device or choose_device())
        self.network = SciHtcNetwork(architecture).to(self._device).eval()

    def load(self, file: Location) -> None:
        try:
            set_weights(self.network, load_arrays(file))
        except RuntimeError as error:
            raise InputError(f"{file} does not fit the model's architecture: {error}") from None

    def run(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        """Each of the network's outputs, for each paper."""
        # A Spark worker outlives its task, and the next task may be given another GPU.
        device = torch.device(self._fixed_device or choose_device())
        if device != self._device:
            self.network.to(device)
            self._device = device
        return self._outputs(rows)

    @torch.inference_mode()
    def _outputs(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        outputs: dict[str, dict[int, np.ndarray]] = {}
        for batch in by_length([len(row) for row in rows], _BATCH_TOKENS[self._device.type]):
            ids, mask = padded([rows[index] for index in batch])
            # TensorFloat-32 is too coarse for scores that must not depend on their batch.
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                batch_outputs = self.network(self._on_device(ids), self._on_device(mask))
            for name, values in batch_outputs.items():
                # A copy, since a view of [CLS] would keep every token's state alive.
                arrays = values.cpu().numpy().copy()
                outputs.setdefault(name, {}).update(zip(batch, arrays, strict=True))
        return {name: [by_row[index] for index in range(len(rows))] for name, by_row in outputs.items()}

    def _on_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Batches of papers of similar length, each with at most so many tokens once padded, or just one paper."""
    order = np.argsort(lengths, kind="stable")[::-1].tolist()  # A batch's first paper is its longest.
    start = 0
    while start < len(order):
        size = max(1, tokens // lengths[order[start]])
        yield order[start : start + size]
        start += size
