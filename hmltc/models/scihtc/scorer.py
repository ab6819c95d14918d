"""Scoring with one flat network, a trunk with its tops, or a network for each topic."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.special import expit

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.papers import Papers
from hmltc.models.scihtc.architecture import Architecture
from hmltc.models.scihtc.onnx_runtime import OnnxRuntime
from hmltc.models.scihtc.tokens import InputLayout, PaperTokenizer
from hmltc.models.scihtc.words import tagged_phrases

FORMAT_VERSION = 1
RESIDENT_BYTES = 512 << 20  # Networks beyond this take turns in memory, once for each batch.
_SETTINGS = "scihtc.json"
_TOPS = "tops.safetensors"
_MIN_SCORE = np.float32(1e-30)  # A score of 0 would say that the topic was not fitted.


class Runtime(Protocol):
    """Holds one network at a time."""

    def load(self, file: Location) -> None: ...

    def run(self, rows: Sequence[list[int]]) -> dict[str, list[np.ndarray]]:
        """Each of the network's outputs, for each paper's token ids."""


@dataclass(frozen=True, eq=False)
class SciHtcScorer:
    kind: ClassVar[str] = "scihtc"

    tokenizer: PaperTokenizer
    layout: InputLayout
    architecture: Architecture
    runtime: str
    topics: int
    columns: list[int]  # the topics that the networks' outputs stand for, in order
    networks: Mapping[str, Location]  # by file name, which differs from one model to the next
    tops: Mapping[str, np.ndarray] | None = None  # each weight of `Top`, stacked over topics
    _resident: list[Runtime] = field(default_factory=list, init=False)

    def score(self, papers: Papers) -> np.ndarray:
        """As in the published method, no topic's score depends on its parent's."""
        scores = np.zeros((len(papers), self.topics), np.float32)
        if len(papers):
            rows = self._token_ids(papers)
            logits = np.hstack([self._logits(runtime.run(rows)) for runtime in self._runtimes()])
            scores[:, self.columns] = np.maximum(expit(logits), _MIN_SCORE)
        return scores

    @property
    def finds_keywords(self) -> bool:
        return self.architecture.labels_keywords

    def keywords(self, papers: Papers) -> list[list[str]]:
        """The phrases of each title and abstract that a multitask model takes for keywords."""
        if not self.finds_keywords:
            raise UsageError("This model finds no keywords. Train it with keywords = 'multitask'.")
        if not len(papers):
            return []
        first_network = next(self._runtimes())
        token_logits = first_network.run(self._token_ids(papers))["keywords"]
        phrases = []
        for paper, logits in zip(self.tokenizer.splitter.papers(papers), token_logits, strict=True):
            _, word_of_token = self.tokenizer.vocabulary.encode(paper.text.words)
            words = np.array(word_of_token[: self.layout.room], int)
            text_logits = logits[len(self.layout.opening) :][: len(words)]
            word_logits = np.bincount(words, text_logits, len(paper.text.words))  # summed over its pieces
            phrases.append(tagged_phrases(paper.text, (word_logits > 0).tolist()))
        return phrases

    def _token_ids(self, papers: Papers) -> list[list[int]]:
        return [row.ids for row in self.layout.arrange(self.tokenizer.sequences(papers))]

    def _logits(self, outputs: Mapping[str, list[np.ndarray]]) -> np.ndarray:
        logits = np.stack(outputs["topics"])
        if self.tops is None:
            return logits
        return apply_tops(self.tops, np.stack(outputs["features"]), logits)

    def _runtimes(self) -> Iterator[Runtime]:
        """Each network in turn. The first few stay in memory, and the rest take turns in one spare runtime."""
        spare = None
        for number, file in enumerate(self.networks.values()):
            if number < len(self._resident):
                yield self._resident[number]
                continue
            has_room = spare is None and (number + 1) * file.info().size <= RESIDENT_BYTES
            runtime = spare or self._new_runtime()
            runtime.load(file)
            if number == 0 or has_room:
                self._resident[number : number + 1] = [runtime]  # Another thread may have been quicker.
            else:
                spare = runtime
            yield runtime

    def _new_runtime(self) -> Runtime:
        if self.runtime == "onnx-int8":
            return OnnxRuntime()
        from hmltc.models.scihtc.torch_runtime import TorchRuntime  # slow to import

        return TorchRuntime(self.architecture)

    def save(self, folder: Location) -> None:
        for name, file in self.networks.items():
            file.copy_to(folder / name)
        if self.tops is not None:
            save_arrays(folder / _TOPS, self.tops)
        settings = {
            "format_version": FORMAT_VERSION,
            "runtime": self.runtime,
            "topics": self.topics,
            "columns": self.columns,
            "networks": list(self.networks),
            "has_tops": self.tops is not None,
            "reader": self.tokenizer.to_json(),
            "layout": asdict(self.layout),
            "design": asdict(self.architecture),
        }
        (folder / _SETTINGS).write_json(settings)

    @classmethod
    def load(cls, folder: Location) -> "SciHtcScorer":
        stored = (folder / _SETTINGS).read_json()
        try:
            check_format_version(folder, stored["format_version"], FORMAT_VERSION)
            scorer = cls._from_json(stored, folder)
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / _SETTINGS} is damaged: {error!r}") from None
        next(scorer._runtimes())  # What is missing or damaged shows now, and not at the first paper.
        return scorer

    @classmethod
    def _from_json(cls, stored: Mapping[str, Any], folder: Location) -> "SciHtcScorer":
        return cls(
            tokenizer=PaperTokenizer.from_json(stored["reader"]),
            layout=InputLayout(**stored["layout"]),
            architecture=Architecture(**stored["design"]),
            runtime=stored["runtime"],
            topics=stored["topics"],
            columns=stored["columns"],
            # Only the last part of a stored name counts, so that it cannot lead out of the folder.
            networks={name: folder / name.rpartition("/")[2] for name in stored["networks"]},
            tops=load_arrays(folder / _TOPS) if stored["has_tops"] else None,
        )


def apply_tops(tops: Mapping[str, np.ndarray], features: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """What every topic's `Top` gives, in one matrix product."""
    topics, size, width = tops["hidden.weight"].shape
    weights = tops["hidden.weight"].reshape(topics * size, width)
    hidden = (features @ weights.T).reshape(len(features), topics, size)
    hidden += tops["hidden.bias"]
    np.maximum(hidden, 0, out=hidden)
    correction = np.einsum("pth,th->pt", hidden, tops["output"])
    return tops["gain"] * logits + tops["shift"] + correction
