"""A trained `wide` model, served from arrays that are mapped from disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.papers import Papers
from hmltc.features.csr import with_values
from hmltc.features.topk import top_k
from hmltc.models.sentences.encoder import paper_texts
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.wide.explaining import contributions, reasons
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.ranker import Ranker
from hmltc.models.wide.retriever import Retriever
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason

FORMAT_VERSION = 1
BATCH_PAPERS = 1024
_KEPT_PER_PAPER = 100


@dataclass(frozen=True)
class WideScorer:
    kind: ClassVar[str] = "wide"
    is_fast: ClassVar[bool] = True

    retriever: Retriever
    ranker: Ranker

    def candidates(self, papers: Papers) -> sparse.csr_array:
        scores = [sparse.csr_array((0, self.retriever.topics), dtype=np.float32)]
        for batch in papers.batches(BATCH_PAPERS):
            pairs, features = self.retriever.retrieve(batch, self._sentences(batch))
            scores.append(top_k(with_values(pairs, self.ranker.probabilities(features)), _KEPT_PER_PAPER))
        return sparse.vstack(scores, "csr")

    def _sentences(self, papers: Papers) -> np.ndarray | None:
        return None

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        return contributions(self.retriever, papers, topics)

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        return reasons(self.retriever, papers, topics)

    def save(self, folder: Location) -> None:
        (folder / "wide.json").write_json({"format_version": FORMAT_VERSION})
        self.retriever.save(folder)
        save_mapped(folder / "ranker", self.ranker)

    @classmethod
    def load(cls, folder: Location) -> Self:
        return cls(*_load_parts(folder))


@dataclass(frozen=True)
class PretrainedWideScorer(WideScorer):
    """A kind of its own, since the encoder makes it slow."""

    kind: ClassVar[str] = "wide-pretrained"
    is_fast: ClassVar[bool] = False

    vectors: SentenceVectors

    def _sentences(self, papers: Papers) -> np.ndarray:
        return self.vectors.for_scoring(paper_texts(papers))

    def save(self, folder: Location) -> None:
        super().save(folder)
        self.vectors.save(folder / "encoder")

    @classmethod
    def load(cls, folder: Location) -> Self:
        return cls(*_load_parts(folder), SentenceVectors.load(folder / "encoder"))


def _load_parts(folder: Location) -> tuple[Retriever, Ranker]:
    check_format_version(folder, (folder / "wide.json").read_json()["format_version"], FORMAT_VERSION)
    return Retriever.load(folder), load_mapped(folder / "ranker", Ranker)
