"""Running a transformer with ONNX Runtime and 8-bit weights, on a CPU."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmltc.errors import InputError, UsageError
from hmltc.machine import cores
from hmltc.models.hugging_face import quiet, require
from hmltc.models.scihtc.design import Design
from hmltc.storage import Location


class OnnxRuntime:
    def load(self, file: Location) -> None:
        require("onnx", "onnxruntime", "tokenizers")
        import onnxruntime

        options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        # Spark sets this variable to the cores of a task.
        options.intra_op_num_threads = int(threads) if threads.isdigit() else cores()
        options.log_severity_level = 4
        graph = file.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise InputError(f"{file} is damaged: {error}") from None

    def run(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        """One paper at a time: activations are quantised by their range, which a batch would share."""
        names = [output.name for output in self._session.get_outputs()]
        found = [self._session.run(names, {"ids": np.array([row], np.int64)}) for row in rows]
        return {name: [paper[number][0] for paper in found] for number, name in enumerate(names)}


def export_int8(design: Design, weights: Location, out: Location) -> None:
    import torch

    from hmltc.models.scihtc.torch_runtime import TorchRuntime

    runtime = TorchRuntime(design, "cpu")
    runtime.load(weights)
    with tempfile.TemporaryDirectory() as scratch, quiet():
        from onnxruntime.quantization import quantize_dynamic

        exact, small = Path(scratch, "exact.onnx"), Path(scratch, "int8.onnx")
        example = torch.ones((1, 5), dtype=torch.int64)
        names: dict[str, Any] = {"input_names": ["ids"], "output_names": list(runtime.network(example))}
        try:
            torch.onnx.export(
                runtime.network, (example,), exact, dynamo=False, dynamic_axes={"ids": {1: "tokens"}}, **names
            )
        except RuntimeError as error:
            raise UsageError(
                f"This model cannot be exported to ONNX: {error} Set runtime to torch."
            ) from error
        # With the whole range of 8 bits, sums overflow on processors that lack VNNI.
        quantize_dynamic(exact, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        Location.of(small).copy_to(out)
