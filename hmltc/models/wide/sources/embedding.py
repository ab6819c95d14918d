"""Papers and topics in one learned space (a dual encoder).

A topic's vector is made from the words and n-grams of its name, through the table that papers use, plus a
row of its own if it has examples. So what is learned of one name carries over to names that have none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.analysis import GRAM_BUCKETS
from hmltc.features.csr import (
    from_entries,
    from_rows,
    row_maxima,
    row_numbers,
    row_sums,
    select,
    values_at,
    with_values,
)
from hmltc.features.int8 import quantise_in_blocks, row_dots
from hmltc.features.quantised import QuantisedTable
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dense_top_k
from hmltc.features.weighting import idf, l2_normalise, tfidf
from hmltc.models.wide.sources.base import Attributions, Candidates, CandidateSource, SearchResult, SourceData

SCALE = 22.0  # from cosines to logits
_TERMS = 300_000
_OWN_ROW_WEIGHT = 0.7
_PRIOR_POWER = 0.5
_SEARCHED_TOPICS = 10_000  # The other sources find rarer ones. Four times as many gain 0.15 of nDCG.
_PROPOSALS = 50
_PAPERS_AT_ONCE = 256


@dataclass(frozen=True)
class EncoderInputs:
    """From counts of terms and of character n-grams to the rows of the table."""

    term_weights: np.ndarray  # for the first terms
    gram_weights: np.ndarray
    gram_rows: np.ndarray  # each n-gram's place among those that have a row, or -1

    @classmethod
    def fit(cls, data: SourceData, name_grams: sparse.csr_array) -> Self:
        in_titles = np.bincount(data.title_grams.indices, minlength=GRAM_BUCKETS)
        in_names = np.bincount(name_grams.indices, minlength=GRAM_BUCKETS)
        weights = idf(in_titles + in_names, data.title_grams.shape[0] + name_grams.shape[0])
        has_row = in_titles >= 2
        rows = np.where(has_row, has_row.cumsum() - 1, -1).astype(np.int32)
        return cls(data.terms.weights[:_TERMS], weights, rows)

    @cached_property
    def size(self) -> int:
        return len(self.term_weights) + int(self.gram_rows.max()) + 1

    def of_terms(self, counts: sparse.csr_array) -> sparse.csr_array:
        vectors = tfidf(select(counts, counts.indices < len(self.term_weights)), self.term_weights)
        return from_entries(vectors.data, vectors.indices, vectors.indptr, self.size)

    def of_grams(self, counts: sparse.csr_array) -> sparse.csr_array:
        vectors = select(tfidf(counts, self.gram_weights), self.gram_rows[counts.indices] >= 0)
        rows = len(self.term_weights) + self.gram_rows[vectors.indices]
        return from_entries(vectors.data, rows, vectors.indptr, self.size)


@dataclass(frozen=True)
class Embedding(CandidateSource):
    features: ClassVar = (
        "cosine",
        "best_cosine",
        "log_probability",
        "probability",
        "name_cosine",
        "title_cosine",
        "title_name_cosine",
        "like_top",
    )

    inputs: EncoderInputs
    table: QuantisedTable
    topics: QuantisedTable  # of unit length
    names: QuantisedTable  # the same without each topic's own row
    priors: np.ndarray
    searched: np.ndarray  # the commonest topics

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        from hmltc.models.wide.dual_encoder import DualEncoder  # Only training needs torch.

        whole = data.names.whole
        name_grams = whole.counts @ whole.grams
        inputs = EncoderInputs.fit(data, name_grams)
        names = inputs.of_terms(data.terms.counts(whole)) + inputs.of_grams(name_grams)
        own_rows = sparse.eye_array(len(whole), dtype=np.float32, format="csr")[:, data.papers_per_topic > 0]
        topics = sparse.hstack([names, _OWN_ROW_WEIGHT * own_rows], "csr", np.float32)
        papers = inputs.of_terms(data.term_counts) + inputs.of_grams(data.title_grams)
        priors = _PRIOR_POWER * np.log(data.papers_per_topic + np.float32(0.3))

        encoder = DualEncoder(topics, priors, SCALE, data.options)
        encoder.train(papers, data.labels)
        return cls(
            inputs=inputs,
            table=quantise_in_blocks(encoder.weights, inputs.size),
            topics=quantise_in_blocks(lambda rows: encoder.embed(topics[rows]), len(whole)),
            names=quantise_in_blocks(lambda rows: encoder.embed(names[rows]), len(whole)),
            priors=priors,
            searched=data.commonest_topics(_SEARCHED_TOPICS),
        )

    @cached_property
    def _searched_vectors(self) -> np.ndarray:
        return np.ascontiguousarray(SCALE * self.topics[self.searched].T)

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        grams = self.table.weighted_sums(self.inputs.of_grams(batch.title_grams))
        terms = self.inputs.of_terms(batch.term_counts)
        papers = l2_normalise(grams + self.table.weighted_sums(terms))
        logits = self._best_logits(papers)
        # The softmax is over the proposals, which hold nearly all of its mass.
        shift = row_maxima(logits, logits.data)
        odds = np.exp(logits.data - shift[row_numbers(logits)])
        log_totals = shift + np.log(row_sums(logits, odds))
        proposals = with_values(logits, np.exp(logits.data - log_totals[row_numbers(logits)]))
        has_known_term = np.diff(terms.indptr) > 0
        proposals = select(proposals, has_known_term[row_numbers(proposals)])

        def describe(candidates: Candidates) -> list[np.ndarray]:
            titles = l2_normalise(
                grams + self.table.weighted_sums(self.inputs.of_terms(batch.title_term_counts))
            )
            return self._describe(papers, titles, log_totals, candidates)

        return SearchResult(proposals, describe, proposals)

    def _best_logits(self, papers: np.ndarray) -> sparse.csr_array:
        priors = self.priors[self.searched]
        blocks = []
        for first in range(0, len(papers), _PAPERS_AT_ONCE):
            logits = papers[first : first + _PAPERS_AT_ONCE] @ self._searched_vectors
            logits += priors
            best, columns = dense_top_k(logits, _PROPOSALS)
            blocks.append(from_rows(best, self.searched[columns], len(self.priors)))
        return sparse.vstack(blocks, "csr")

    def _describe(
        self, papers: np.ndarray, titles: np.ndarray, log_totals: np.ndarray, candidates: Candidates
    ) -> list[np.ndarray]:
        paper = candidates.paper
        topic = candidates.topic
        cosine = row_dots(papers, paper, self.topics, topic)
        log_probability = SCALE * cosine + self.priors[topic] - log_totals[paper]
        top = candidates.top
        to_top = row_dots(self.topics.weighted_sums(top), paper, self.topics, topic)
        other_top = row_sums(top, top.data)[paper] - candidates.top_score
        return [
            cosine,
            row_maxima(candidates.pairs, cosine)[paper],
            log_probability.clip(min=-14),
            np.exp(log_probability.clip(max=0) / 2),
            row_dots(papers, paper, self.names, topic),
            row_dots(titles, paper, self.topics, topic),
            row_dots(titles, paper, self.names, topic),
            (to_top - candidates.top_score) / (other_top + 0.05),
        ]

    def attribute(self, batch: Batch, asked: sparse.csr_array) -> Attributions:
        """Each term's part of the cosine, shared among its occurrences. The n-grams' part is left out."""
        vectors = self.inputs.of_terms(batch.term_counts)
        sums = self.table.weighted_sums(vectors + self.inputs.of_grams(batch.title_grams))
        lengths = np.maximum(np.linalg.norm(sums, axis=1), 1e-12)

        keys, first, last = batch.words.terms()
        term = batch.terms.table.find(keys)
        known = np.flatnonzero((term >= 0) & (term < len(self.inputs.term_weights)))
        known = known[np.argsort(first[known], kind="stable")]
        paper = batch.words.text_of_token[first[known]] // 2
        starts = np.searchsorted(paper, np.arange(len(batch) + 1))
        occurrences = from_entries(np.ones(len(known)), term[known], starts, self.inputs.size)
        values = (
            values_at(vectors, paper, term[known])
            / values_at(occurrences, paper, term[known])
            / lengths[paper]
        )

        # Pair each occurrence with every topic that is asked of its paper.
        pairs = asked[paper]
        occurrence = row_numbers(pairs)
        topics, topic_row = np.unique(pairs.indices, return_inverse=True)
        dots = row_dots(self.topics[topics], topic_row, self.table, term[known][occurrence])
        return Attributions(
            first[known][occurrence], last[known][occurrence], pairs.indices, dots * values[occurrence]
        )
