"""Character n-grams of the text against those of the names. They see past inflection, compounds and spelling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.features.analysis import GRAM_BUCKETS
from hmltc.features.csr import from_entries, kernel_arrays, row_maxima, with_values
from hmltc.features.mapped import rounded
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.features.weighting import idf, tfidf
from hmltc.models.wide.kernels import gram_overlaps
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale
from hmltc.models.wide.topic_names import TopicNames

_FORMS_PER_GRAM = 25
_FORMS_PER_TOPIC = 6
_PROPOSALS = 12


@dataclass(frozen=True)
class Characters(CandidateSource):
    features: ClassVar = (
        "title_cosine",
        "best_title_cosine",
        "share_in_title",
        "share_in_text",
        "text_weight",
        "qualifier_in_text",
        "name_length",
        "like_top",
        "within_top",
    )

    weights: np.ndarray  # of each n-gram
    forms: sparse.csr_array  # the forms of the names × n-grams, TF-IDF
    postings: sparse.csr_array  # n-grams × the forms in which each is heaviest
    topic: np.ndarray  # of each form
    first_forms: np.ndarray  # of each topic, with the end last
    name_shares: sparse.csr_array  # topics × n-grams: squares of TF-IDF, for a name with its qualifier

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        names = data.names
        kept = _distinct_forms(names)
        topic = names.topic[kept]
        first_forms = np.searchsorted(topic, np.arange(len(names.whole) + 1)).astype(np.int32)
        counts = names.forms.counts[kept] @ names.forms.grams
        texts_per_gram = np.bincount(counts.indices, minlength=GRAM_BUCKETS) + data.titles_per_gram
        weights = idf(texts_per_gram, len(kept) + data.papers_of_all)
        forms = rounded(tfidf(counts, weights))
        postings = top_k(forms.T.tocsr(), _FORMS_PER_GRAM)
        whole = tfidf(names.whole.counts @ names.whole.grams, weights)
        name_shares = rounded(with_values(whole, whole.data**2))
        return cls(weights, forms, postings, topic, first_forms, name_shares)

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        titles = tfidf(batch.title_grams, self.weights)
        best = sparse_matmul_topk(titles, self.postings, _PROPOSALS)
        proposals = from_entries(best.data, self.topic[best.indices], best.indptr, len(self.first_forms) - 1)

        return SearchResult(proposals, partial(self._describe, batch, titles))

    def _describe(self, batch: Batch, titles: sparse.csr_array, candidates: Candidates) -> list[np.ndarray]:
        cosine, *shares, alike, within, sharpness = gram_overlaps(
            kernel_arrays(titles),
            kernel_arrays(batch.word_counts),
            kernel_arrays(batch.words.grams),
            kernel_arrays(self.forms),
            read_only(self.first_forms),
            kernel_arrays(self.name_shares),
            kernel_arrays(candidates.top),
            kernel_arrays(candidates.pairs),
            GRAM_BUCKETS,
        )
        lengths = self.name_shares.indptr[candidates.topic + 1] - self.name_shares.indptr[candidates.topic]
        lengths = lengths.astype(np.float32)
        # Indexers seldom give "Energy" beside "Wind energy", and often give names that are merely alike.
        like_others = (alike - candidates.top_score * sharpness) * lengths
        within_others = within - candidates.top_score
        return [
            cosine,
            row_maxima(candidates.pairs, cosine)[candidates.paper],
            *shares,
            log_scale(lengths, 1),
            log_scale(like_others.clip(min=0), 0.1),
            log_scale(within_others.clip(min=0), 0.1),
        ]


def _distinct_forms(names: TopicNames) -> np.ndarray:
    """The first of each topic's forms that have the same stems in any order; and of those, the shortest few."""
    words = names.forms
    running = np.append(np.uint64(0), words.stem_keys[words.counts.indices].cumsum())
    keys = np.diff(running[words.counts.indptr]) + names.topic.astype(np.uint64)
    distinct = np.sort(np.unique(keys, return_index=True)[1])
    brevity = 1 / (1 + np.diff(words.starts)[distinct]) + ~names.is_synonym[distinct]
    starts = np.searchsorted(names.topic[distinct], np.arange(len(names.whole) + 1))
    return top_k(from_entries(brevity, distinct, starts, len(words)), _FORMS_PER_TOPIC).indices
