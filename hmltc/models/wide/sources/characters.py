"""Character n-grams of the text against those of the names. They see past inflection, compounds and spelling."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.analysis import GRAM_BUCKETS
from hmltc.features.csr import from_entries, row_maxima, row_sums, with_values
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dot_products, sparse_matmul_topk, top_k
from hmltc.features.weighting import idf, tfidf
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale

_FORMS_PER_GRAM = 100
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
    form_shares: np.ndarray  # the squares of those values, which add up to 1 for each form
    postings: sparse.csr_array  # n-grams × the forms in which each is heaviest
    topic: np.ndarray  # of each form
    first_forms: np.ndarray
    name_shares: sparse.csr_array  # topics × n-grams: such squares for the whole name, with its qualifier

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        names = data.names
        counts = names.forms.counts @ names.forms.grams
        texts = sparse.vstack([counts, data.title_grams], "csr")
        weights = idf(np.bincount(texts.indices, minlength=GRAM_BUCKETS), texts.shape[0])
        forms = tfidf(counts, weights)
        postings = top_k(forms.T.tocsr(), _FORMS_PER_GRAM)
        whole = tfidf(names.whole.counts @ names.whole.grams, weights)
        name_shares = with_values(whole, whole.data**2)
        return cls(weights, forms, forms.data**2, postings, names.topic, names.first_forms, name_shares)

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        titles = tfidf(batch.title_grams, self.weights)
        best = sparse_matmul_topk(titles, self.postings, _PROPOSALS)
        proposals = from_entries(best.data, self.topic[best.indices], best.indptr, len(self.first_forms) - 1)

        def describe(candidates: Candidates) -> list[np.ndarray]:
            return [*self._in_text(batch, titles, candidates), *self._like_top(candidates)]

        return SearchResult(proposals, describe)

    def _in_text(self, batch: Batch, titles: sparse.csr_array, candidates: Candidates) -> list[np.ndarray]:
        # Pair each paper with every form of each of its candidates.
        sizes = np.diff(self.first_forms)[candidates.topic]
        starts = np.append(0, sizes.cumsum())
        columns = np.arange(starts[-1]) + np.repeat(self.first_forms[candidates.topic] - starts[:-1], sizes)
        pairs = from_entries(
            np.ones(len(columns)), columns, starts[candidates.pairs.indptr], self.forms.shape[0]
        )

        def of_best_form(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
            return np.maximum.reduceat(dot_products(left, right, pairs), starts[:-1])

        shares = with_values(self.forms, self.form_shares)
        text = batch.text_grams
        cosine = of_best_form(titles, self.forms)
        return [
            cosine,
            row_maxima(candidates.pairs, cosine)[candidates.paper],
            of_best_form(_marks(titles), shares),
            of_best_form(_marks(text), shares),
            of_best_form(with_values(text, np.log1p(text.data)), shares),
            dot_products(_marks(text), self.name_shares, candidates.pairs),
            np.log1p(np.diff(self.name_shares.indptr)[candidates.topic]),
        ]

    def _like_top(self, candidates: Candidates) -> list[np.ndarray]:
        """Indexers seldom give "Energy" beside "Wind energy", and often give names that are merely alike."""
        top = candidates.top
        names = self.name_shares[top.indices]
        weights = np.repeat(top.data, np.diff(names.indptr))

        def overlap(values: np.ndarray) -> np.ndarray:
            grams = from_entries(values, names.indices, names.indptr[top.indptr], GRAM_BUCKETS)
            return dot_products(grams, self.name_shares, candidates.pairs)

        own_sharpness = row_sums(names, names.data**2)
        own = candidates.values_in(with_values(top, top.data * own_sharpness))
        lengths = np.diff(self.name_shares.indptr)[candidates.topic]
        alike = (overlap(weights * names.data) - own) * lengths
        within = overlap(weights) - candidates.top_score
        return [log_scale(alike.clip(min=0), 0.1), log_scale(within.clip(min=0), 0.1)]


def _marks(rows: sparse.csr_array) -> sparse.csr_array:
    return with_values(rows, np.ones(rows.nnz))
