"""A trained `wide` model, served from arrays that are mapped from disk."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.features.csr import with_values
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.features.topk import top_k
from hmltc.models.sentences.encoder import paper_texts
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.wide.explaining import add_passages, contributions, reasons
from hmltc.models.wide.long_texts import LongTexts, pooled_features
from hmltc.models.wide.ranker import Ranker
from hmltc.models.wide.retriever import Retriever
from hmltc.models.wide.sources.names import Names
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason

FORMAT_VERSION = 2
BATCH_PAPERS = 4096
_KEPT_PER_PAPER = 100
_LONG_TEXTS_AT_ONCE = 128


@dataclass(frozen=True)
class WideScorer:
    kind: ClassVar[str] = "wide"
    is_fast: ClassVar[bool] = True

    retriever: Retriever
    ranker: Ranker
    long_texts: LongTexts | None  # None in a model of release 0.2.0, which reads a text in one piece
    metadata_fields: tuple[str, ...]

    @property
    def fields(self) -> tuple[str, ...]:
        return TEXT_COLUMNS if self.long_texts is None else (*TEXT_COLUMNS, *self.metadata_fields, "body")

    @property
    def tokeniser(self) -> int:
        return self.retriever.analyser.tokeniser

    def candidates(self, papers: Papers) -> sparse.csr_array:
        if self.long_texts is None:
            return self.score_whole(papers)
        scores = self.score_whole(self.long_texts.openings(papers))
        long = np.flatnonzero(self.long_texts.has_passages(papers))
        if not len(long):
            return scores
        joined = []
        for first in range(0, len(long), _LONG_TEXTS_AT_ONCE):
            rows = long[first : first + _LONG_TEXTS_AT_ONCE]
            pooled = self.long_texts.join(*self.pool(papers.take(rows), scores[rows]))
            joined.append(top_k(pooled, _KEPT_PER_PAPER))
        final_rows = np.arange(len(papers))
        final_rows[long] = len(papers) + np.arange(len(long))
        return sparse.vstack([scores, *joined], "csr")[final_rows]

    def pool(self, papers: Papers, openings: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """The `pooled_features` of long texts, whose openings have these scores."""
        assert self.long_texts is not None
        passages = self.long_texts.passages(papers)
        scores = self.score_whole(passages.papers)
        named = sparse.csr_array(scores.shape, dtype=np.float32)
        if isinstance(names := self.retriever.sources.get("names"), Names):
            named = names.named_topics(self.retriever.analyser.words(passages.places.texts))
        examples = self.retriever.statistics.papers_per_topic
        return pooled_features(openings, scores, named, passages.places.row, examples)

    def score_whole(self, papers: Papers) -> sparse.csr_array:
        """`candidates` for texts that are read in one piece."""
        scores = [sparse.csr_array((0, self.retriever.topics), dtype=np.float32)]
        for batch in papers.batches(BATCH_PAPERS):
            pairs, features = self.retriever.retrieve(batch, self._sentences(batch))
            probabilities = self.ranker.probabilities(features, np.diff(pairs.indptr))
            scores.append(top_k(with_values(pairs, probabilities), _KEPT_PER_PAPER))
        return sparse.vstack(scores, "csr")

    def _sentences(self, papers: Papers) -> np.ndarray | None:
        return None

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        return contributions(self.retriever, papers, topics)

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        if self.long_texts is None:
            return iter(reasons(self.retriever, papers, topics))
        found = reasons(self.retriever, self.long_texts.openings(papers), topics)
        for paper in np.flatnonzero(self.long_texts.has_passages(papers)).tolist():
            passages = self.long_texts.passages(papers.take(np.array([paper])))
            scores = self.score_whole(passages.papers)
            add_passages(found[paper], self.retriever, passages, scores, topics[paper])
        return iter(found)

    def save(self, folder: Location) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "long_texts": self.long_texts and asdict(self.long_texts),
            "metadata_fields": self.metadata_fields,
        }
        (folder / "wide.json").write_json(stored)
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


def _load_parts(folder: Location) -> tuple[Retriever, Ranker, LongTexts | None, tuple[str, ...]]:
    """Version 1 lacks only what is optional."""
    stored = (folder / "wide.json").read_json()
    check_format_version(folder, stored["format_version"], FORMAT_VERSION)
    return (
        Retriever.load(folder),
        load_mapped(folder / "ranker", Ranker),
        LongTexts(**stored["long_texts"]) if stored.get("long_texts") else None,
        tuple(stored.get("metadata_fields", ())),
    )
