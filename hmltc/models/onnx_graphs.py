"""Transformers as ONNX graphs with 8-bit weights, which run on a CPU without torch."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmltc.core.errors import InputError
from hmltc.core.machine import cores
from hmltc.core.storage import Location
from hmltc.models.hugging_face import quiet, require


class Int8Graph:
    def __init__(self, file: Location) -> None:
        require("onnx", "onnxruntime", "tokenizers")
        import onnxruntime

        threads = os.environ.get("OMP_NUM_THREADS", "")  # Spark sets it to the cores of a task.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(threads) if threads.isdigit() else cores()
        options.log_severity_level = 4  # fatal errors only
        graph = file.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise InputError(f"{file} is damaged: {error}") from None

    def run(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        """One text at a time: activations are quantised by their range, which a batch would share."""
        names = [output.name for output in self._session.get_outputs()]
        outputs: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for row in rows:
            batches_of_one = self._session.run(names, {"ids": np.array([row], np.int64)})
            for name, batch in zip(names, batches_of_one, strict=True):
                outputs[name].append(batch[0])
        return outputs


def export_graph(network: Any, output_names: Sequence[str], out: Location) -> None:
    """Export a torch module that takes token ids. Raises RuntimeError if ONNX lacks one of its operations."""
    import torch

    with tempfile.TemporaryDirectory() as scratch, quiet():
        from onnxruntime.quantization import quantize_dynamic

        exact = Path(scratch, "exact.onnx")
        quantised = Path(scratch, "int8.onnx")
        torch.onnx.export(
            network,
            (torch.ones((1, 5), dtype=torch.int64),),
            exact,
            dynamo=False,
            input_names=["ids"],
            output_names=list(output_names),
            dynamic_axes={"ids": {1: "tokens"}},
        )
        # With the whole range of 8 bits, sums overflow on processors that lack VNNI.
        quantize_dynamic(
            exact, quantised, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )
        Location.of(quantised).copy_to(out)
