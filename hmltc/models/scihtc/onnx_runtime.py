"""Running a transformer with ONNX Runtime and 8-bit weights, on a CPU."""

from collections.abc import Sequence

import numpy as np

from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.models.onnx_graphs import Int8Graph, export_graph
from hmltc.models.scihtc.architecture import Architecture


class OnnxRuntime:
    def load(self, file: Location) -> None:
        self._graph = Int8Graph(file)

    def run(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        return self._graph.run(rows)


def export_int8(architecture: Architecture, weights: Location, out: Location) -> None:
    import torch

    from hmltc.models.scihtc.torch_runtime import TorchRuntime

    runtime = TorchRuntime(architecture, "cpu")
    runtime.load(weights)
    output_names = list(runtime.network(torch.ones((1, 5), dtype=torch.int64)))
    try:
        export_graph(runtime.network, output_names, out)
    except RuntimeError as error:
        raise UsageError(f"This model cannot be exported to ONNX: {error} Set runtime to torch.") from error
