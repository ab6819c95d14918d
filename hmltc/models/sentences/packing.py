"""From a pretrained model to a folder that runs anywhere: with no network, on any CPU, or on a GPU."""

import logging
import tempfile
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from hmltc.core.devices import granted
from hmltc.core.folders import fingerprint, fingerprint_files
from hmltc.core.storage import Location
from hmltc.models.hugging_face import local_copy, open_pretrained
from hmltc.models.onnx_graphs import Int8Graph, export_graph
from hmltc.models.sentences.encoder import (
    DESCRIPTION,
    FORMAT_VERSION,
    GRAPH,
    TOKENIZER,
    Description,
    Tokeniser,
)
from hmltc.models.sentences.network import DENSE_WEIGHTS, SentenceNetwork, TorchEncoding
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.usage import Usage

log = logging.getLogger(__name__)

_SIDE_FILES = ["*.json", f"*Dense/{DENSE_WEIGHTS}"]
_LEAST_INT8_AGREEMENT = 0.97
# Model-written texts, on which 8 bits are compared with 32.
_PROBES = (
    "Tidal heating of the moons of Jupiter. We model the flow of heat through an icy shell (2 to 30 km).",
    "A lower bound for colouring sparse graphs. We prove that no algorithm does better than O(n log n).",
    "Insulin resistance in older adults: a randomised trial of diet and exercise, with 412 patients.",
    "Grain prices and peasant revolts in early modern France",
    "Monetary policy under uncertainty. Central banks that react slowly to inflation lose credibility.",
    "Soil bacteria",
    "Catalysts for splitting water. Thin films of nickel oxide stay active for 1,000 hours.",
    "How children learn the order of words. Evidence from recordings of bilingual families.",
)


def pack(settings: EncoderSettings, name: str, out: Location, alternative: str) -> None:
    """Write the encoder's folder. Its description comes last, and marks it as finished."""
    with (
        open_pretrained(name, alternative) as (transformer, tokenizer),
        local_copy(name, _SIDE_FILES) as source,
        tempfile.TemporaryDirectory() as scratch,
    ):
        usage = Usage.read(name, source)
        folder = Location.of(scratch)
        transformer.half().save_pretrained(scratch)  # Half the size, for a cosine of 0.99999.
        tokenizer.save_pretrained(scratch)
        tokenizer.backend_tokenizer.save((folder / TOKENIZER).path)
        for layer in usage.dense:
            weights = f"{layer.folder}/{DENSE_WEIGHTS}"
            (Location.of(source) / weights).copy_to(folder / weights)
        weights_files = [file for file in folder.files() if file.name.endswith(".safetensors")]
        description = Description(
            format_version=FORMAT_VERSION,
            fingerprint=fingerprint(fingerprint_files(weights_files), sorted(tokenizer.get_vocab().items())),
            usage=asdict(usage) | ({} if settings.prefix is None else {"prefix": settings.prefix}),
            max_tokens=min(settings.max_tokens, _longest_input(transformer, tokenizer)),
            precision=settings.precision,
            width=0,
        )
        tokeniser = Tokeniser(folder, description)
        network = SentenceNetwork(transformer.float(), usage, Path(scratch), tokeniser.unpooled_tokens)
        probes = tokeniser(_PROBES)
        with granted("cpu"):  # The network is exported from there.
            exact = TorchEncoding(network, "float32")(probes)
        description["width"] = exact.shape[1]
        why_no_int8 = None
        if settings.precision == "int8":
            _export(network, folder / GRAPH)
        elif settings.precision == "auto":
            why_no_int8 = _try_int8(network, probes, exact, folder / GRAPH)
        folder.copy_to(out)
    if why_no_int8:
        log.info("On a CPU, %s will not run in 8 bits, which is twice as fast: %s.", name, why_no_int8)
    (out / DESCRIPTION).write_json(description)


def _longest_input(transformer: Any, tokenizer: Any) -> int:
    positions = getattr(transformer.config, "max_position_embeddings", tokenizer.model_max_length)
    # RoBERTa and its like number the positions from after their padding id.
    padding = getattr(getattr(transformer, "embeddings", None), "padding_idx", None)
    return min(tokenizer.model_max_length, positions - (0 if padding is None else padding + 1))


def _try_int8(
    network: SentenceNetwork, probes: list[list[int]], exact: np.ndarray, file: Location
) -> str | None:
    """Leave a graph in `file`, or else give the reason why not."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return "that needs pip install 'hmltc[onnx]'"
    try:
        _export(network, file)
    except RuntimeError:
        return "it cannot be exported to ONNX"
    found = agreement(exact, np.stack(Int8Graph(file).run(probes)["vectors"]))
    if found >= _LEAST_INT8_AGREEMENT:
        return None
    file.delete()
    return f"its vectors would change too much (a cosine of {found:.2f})"


def agreement(exact: np.ndarray, rounded: np.ndarray) -> float:
    """The mean cosine about the centre. Some models put all texts so close that a plain cosine shows nothing."""
    centre = exact.mean(axis=0)
    exact = exact - centre
    rounded = rounded - centre
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
    return float(np.mean((exact * rounded).sum(axis=1) / np.maximum(lengths, 1e-12)))


class _Int8Embedding(nn.Module):
    """A scale for each row. ONNX Runtime's own quantiser has one for the whole table, which is too coarse."""

    def __init__(self, table: torch.Tensor) -> None:
        super().__init__()
        scales = table.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        self.scales = nn.Buffer(scales)
        self.rows = nn.Buffer((table / scales).round().to(torch.int8))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.rows[ids].float() * self.scales[ids]


def _export(network: SentenceNetwork, file: Location) -> None:
    """This changes the network."""
    table = network.transformer.get_input_embeddings()
    if type(table) is nn.Embedding:
        network.transformer.set_input_embeddings(_Int8Embedding(table.weight.detach()))
    export_graph(network, ["vectors"], file)
