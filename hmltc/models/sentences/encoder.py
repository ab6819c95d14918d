"""A packed sentence encoder, run in the fastest way that the machine allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Self, TypedDict

import numpy as np

from hmltc.core.devices import choose_device, has_bfloat16
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.weighting import l2_normalise
from hmltc.models.hugging_face import local_copy, open_pretrained, require
from hmltc.models.onnx_graphs import Int8Graph
from hmltc.models.sentences.settings import Precision
from hmltc.models.sentences.usage import Usage

FORMAT_VERSION = 1
DESCRIPTION = "encoder.json"
GRAPH = "int8.onnx"
TOKENIZER = "tokenizer.json"
_SYNONYMS = 3
_CHARACTERS_PER_TOKEN = 32  # at most. A whole book need not be tokenised for its first tokens.

Encoding = Callable[[Sequence[list[int]]], np.ndarray]
"""From each text's token ids to texts × width."""


class Description(TypedDict):
    format_version: int
    fingerprint: str  # of the weights and the vocabulary
    usage: dict[str, Any]
    max_tokens: int
    precision: Precision
    width: int


def paper_texts(papers: Papers) -> list[str]:
    """Keywords stand before the abstract, whose end may be cut off."""
    texts = []
    for paper in papers.with_lead_as_abstract().table.select(TEXT_COLUMNS).to_pylist():
        parts = (paper["title"], "; ".join(paper["keywords"]), paper["abstract"])
        texts.append(". ".join(filter(None, parts)))
    return texts


def topic_texts(taxonomy: Taxonomy) -> list[str]:
    """Each topic's name, first synonyms and description."""
    columns = (taxonomy.name_array, taxonomy.other_names_array, taxonomy.description_array)
    texts = []
    for name, synonyms, description in zip(*(column.to_pylist() for column in columns), strict=True):
        names = "; ".join([name, *synonyms[:_SYNONYMS]])
        texts.append(f"{names}. {description}" if description else names)
    return texts


class Tokeniser:
    def __init__(self, folder: Location, description: Description) -> None:
        require("transformers", "tokenizers")
        from tokenizers import Tokenizer

        content = (folder / TOKENIZER).read_bytes()
        try:
            self._tokenizer = Tokenizer.from_buffer(content)
        except ValueError as error:
            raise InputError(f"{folder / TOKENIZER} is damaged: {error}") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(description["max_tokens"])
        self._most_characters = _CHARACTERS_PER_TOKEN * description["max_tokens"]
        self._usage = Usage.from_json(description["usage"])

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        prefixed = (self._usage.prefix + text[: self._most_characters] for text in texts)
        cased = (text.lower() if self._usage.lower_case else text for text in prefixed)
        # A tokenizer that adds no special tokens gives nothing for an empty text.
        return [self._tokenizer.encode(text).ids or [0] for text in cased]

    @property
    def unpooled_tokens(self) -> int:
        """How many tokens at the start of every text the model leaves out of its pooling."""
        if self._usage.pools_prefix or not self._usage.prefix:
            return 0
        return len(self([""])[0]) - 1  # The last token ends the text.


@dataclass(frozen=True)
class SentenceEncoder:
    """The weights are read on first use, so one that has not been used is small enough to send to a worker."""

    folder: Location
    description: Description

    @classmethod
    def open(cls, folder: Location) -> Self:
        description = (folder / DESCRIPTION).read_json()
        check_format_version(folder, description["format_version"], FORMAT_VERSION)
        return cls(folder, description)

    @property
    def width(self) -> int:
        return self.description["width"]

    @property
    def precision(self) -> Precision:
        """The one that is used now. A Spark worker outlives its task, and the next may have a GPU, or none."""
        if self.description["precision"] != "auto":
            return self.description["precision"]
        return self._cpu_precision if choose_device() == "cpu" else "float32"

    @cached_property
    def _cpu_precision(self) -> Precision:
        if (self.folder / GRAPH).exists() and find_spec("onnxruntime"):
            return "int8"
        return "bfloat16" if has_bfloat16() else "float32"

    def cache_key(self, precision: Precision) -> str:
        """Identifies all that a text's vector depends on."""
        return fingerprint({**self.description, "precision": precision})

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Float16 texts × width, of unit length: as the cache keeps them, so that it changes no result."""
        if not texts:
            return np.zeros((0, self.width), np.float16)
        precision = self.precision
        if precision not in self._loaded:
            self._loaded[precision] = self._load(precision)
        return l2_normalise(self._loaded[precision](self._tokeniser(texts))).astype(np.float16)

    @cached_property
    def _loaded(self) -> dict[Precision, Encoding]:
        return {}

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self.folder, self.description)

    def _load(self, precision: Precision) -> Encoding:
        if precision == "int8":
            graph = Int8Graph(self.folder / GRAPH)
            return lambda rows: np.stack(graph.run(rows)["vectors"])

        from hmltc.models.sentences.network import SentenceNetwork, TorchEncoding

        usage = Usage.from_json(self.description["usage"])
        with (
            local_copy(self.folder) as folder,
            open_pretrained(str(folder), "train the model again") as (transformer, _),
        ):
            network = SentenceNetwork(transformer, usage, folder, self._tokeniser.unpooled_tokens)
        return TorchEncoding(network, precision)
