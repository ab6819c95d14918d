"""How the collection uses each topic's names. It needs no labels, and stands in for what they would show.

A name that is in every tenth abstract and in no title is seldom a subject. One that is repeated often is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.stem_vectors import Batch
from hmltc.models.wide.name_kernels import WHOLE
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData

_COMMON_SHARE = 0.002  # of the papers
_PRIOR_PAPERS = 3


@dataclass(frozen=True)
class NameUsage(CandidateSource):
    features: ClassVar = ("commonness", "ubiquity", "title_share", "repeats")

    values: np.ndarray  # features × topics

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        topics = data.topics
        with_name, in_title, repeated = np.zeros((3, topics))
        papers = 0
        for words in data.texts():
            matches = data.name_index.match(words)
            is_whole = (matches.way == WHOLE) & ~matches.is_nested
            paper, is_abstract = np.divmod(words.text_of_token[matches.token[is_whole]].astype(np.int64), 2)
            cells = paper * topics + data.name_index.topic[matches.form[is_whole]]
            distinct, counts = np.unique(cells, return_counts=True)
            with_name += np.bincount(distinct % topics, minlength=topics)
            repeated += np.bincount(distinct[counts > 1] % topics, minlength=topics)
            in_title += np.bincount(np.unique(cells[is_abstract == 0]) % topics, minlength=topics)
            papers += len(words) // 2

        def against_average(counts: np.ndarray) -> np.ndarray:
            average = (counts.sum() + 1) / (with_name.sum() + 1)
            return np.log((counts / average + _PRIOR_PAPERS) / (with_name + _PRIOR_PAPERS))

        common = _COMMON_SHARE * papers + _PRIOR_PAPERS
        values = [
            np.log1p(with_name / common),
            np.log1p(with_name / (20 * common)),
            against_average(in_title),
            against_average(repeated),
        ]
        return cls(np.array(values, np.float32))

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        def describe(candidates: Candidates) -> list[np.ndarray]:
            return list(self.values[:, candidates.topic])

        return SearchResult(sparse.csr_array((len(batch), self.values.shape[1]), dtype=np.float32), describe)
