"""Papers and topics in one learned space (a dual encoder).

A topic's vector is made from the words and n-grams of its name, through the table that papers use, plus a
row of its own if it has examples. So what is learned of one name carries over to names that have none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.analysis import GRAM_BUCKETS
from hmltc.features.coarse_cosines import CoarseTable
from hmltc.features.csr import (
    as_entries,
    from_entries,
    from_rows,
    row_maxima,
    row_numbers,
    row_sums,
    select,
    values_at,
    with_values,
)
from hmltc.features.hashing import KeyTable
from hmltc.features.int8 import row_dots
from hmltc.features.quantised import QuantisedTable
from hmltc.features.record_keys import RecordKeys
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.topk import dense_top_k, top_k
from hmltc.features.weighting import idf, l2_normalise, tfidf
from hmltc.models.counting import KeyedRows
from hmltc.models.wide.shards import PaperArrays
from hmltc.models.wide.sources.base import (
    Attributions,
    Candidates,
    CandidateSource,
    KeyedTally,
    LabelledBatch,
    SearchResult,
    SourceData,
)

SCALE = 22.0  # from cosines to logits
_SHARE_OF_MODEL = 0.32
_LEAST_PAPERS = 4  # A rarer input would learn little more than its own papers.
_TERMS = (60_000, 300_000)  # the bounds on how many have a row
_METADATA_WEIGHT = 0.7
_OWN_ROW_WEIGHT = 0.7
_PRIOR_POWER = 0.5
# The search is over the topics with so many papers, within these bounds. The other sources find rarer ones.
_SEARCHED_TOPIC_PAPERS = 8
_SEARCHED_TOPICS = (7000, 50_000)
_PROPOSALS = 50
_RESCORED = 64
_PAPERS_AT_ONCE = 16  # so that their logits stay in the CPU's cache


@dataclass(frozen=True)
class EncoderInputs:
    """From terms, character n-grams and metadata to the rows of the table, which has them in that order."""

    term_weights: np.ndarray  # for the first terms
    gram_weights: np.ndarray
    gram_rows: np.ndarray  # each n-gram's place among those that have a row, or -1
    metadata: TermIndex | None = None  # the authors, class numbers and so on that have a row

    @classmethod
    def fit(cls, data: SourceData, name_grams: sparse.csr_array) -> Self:
        in_titles = data.titles_per_gram
        in_names = np.bincount(name_grams.indices, minlength=GRAM_BUCKETS)
        weights = idf(in_titles + in_names, data.papers_of_all + name_grams.shape[0])
        most_rows = int(_SHARE_OF_MODEL * data.max_bytes / (data.options.width + 4))
        has_row = np.zeros(GRAM_BUCKETS, bool)
        has_row[np.argsort(-in_titles, kind="stable")[: most_rows // 4]] = True
        has_row &= in_titles >= 2
        rows = np.where(has_row, has_row.cumsum() - 1, -1).astype(np.int32)
        metadata = None
        if data.fields:
            keys, counts = data.sums_of_all("metadata_keys", 1).commonest(data.max_bytes)
            kept = slice(min(most_rows // 4, np.count_nonzero(counts.data >= _LEAST_PAPERS)))
            metadata = TermIndex(KeyTable.of(keys[kept]), idf(counts.data[kept], data.papers_of_all))

        common_terms = np.count_nonzero(data.papers_per_term >= _LEAST_PAPERS)
        room = most_rows - has_row.sum() - len(metadata or ())
        terms = min(np.clip(common_terms, *_TERMS), room)
        return cls(data.terms.weights[:terms], weights, rows, metadata)

    @cached_property
    def text_rows(self) -> int:
        return len(self.term_weights) + int(self.gram_rows.max()) + 1

    @property
    def size(self) -> int:
        return self.text_rows + len(self.metadata or ())

    def of_papers(self, papers: PaperArrays) -> sparse.csr_array:
        inputs = self.of_terms(papers.term_counts) + self.of_grams(papers.title_grams)
        return inputs if self.metadata is None else inputs + self.of_metadata(RecordKeys.of(papers.records))

    def of_metadata(self, record: RecordKeys) -> sparse.csr_array:
        assert self.metadata is not None
        vectors = tfidf(
            record.marks(record.find(self.metadata.table), len(self.metadata)), self.metadata.weights
        )
        return from_entries(
            _METADATA_WEIGHT * vectors.data, self.text_rows + vectors.indices, vectors.indptr, self.size
        )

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
    def tallies(cls) -> dict[str, KeyedTally]:
        def metadata_keys(given: LabelledBatch) -> KeyedRows:
            keys = RecordKeys.of(given.batch.papers, given.fields).keys
            return KeyedRows(keys, as_entries(np.ones((len(keys), 1), np.float32)))

        return {"metadata_keys": KeyedTally(metadata_keys, 1, _SHARE_OF_MODEL / 10, is_of_hashes=True)}

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        embedding, _ = cls.fit_together(data)
        assert embedding is not None
        return embedding

    @classmethod
    def fit_together(cls, data: SourceData) -> tuple[Self | None, float]:
        """All of the context's workers call this at once. See `train_table` for what they get."""
        from hmltc.models.wide.sources import dual_encoder  # Only training needs torch.

        whole = data.names.whole
        name_grams = whole.counts @ whole.grams
        inputs = EncoderInputs.fit(data, name_grams)
        names = inputs.of_terms(data.terms.counts(whole)) + inputs.of_grams(name_grams)
        with_row = np.sort(data.sums_of_all("labels", 1).keys).astype(np.int64)
        own_rows = sparse.diags_array(_OWN_ROW_WEIGHT * (data.papers_per_topic > 0), format="csr")[
            :, with_row
        ]
        topics = sparse.hstack([names, own_rows], "csr", np.float32)
        priors = _PRIOR_POWER * np.log(data.papers_per_topic + np.float32(0.3))

        task = dual_encoder.EncoderTask(inputs.of_papers, inputs.text_rows, topics, priors, SCALE)
        weights, resumed_at = dual_encoder.train_table(task, data)
        if weights is None:
            return None, resumed_at
        well_known = np.count_nonzero(data.papers_per_topic >= _SEARCHED_TOPIC_PAPERS)
        embedding = cls(
            inputs=inputs,
            table=dual_encoder.quantised(weights, inputs.size),
            topics=dual_encoder.embedded(weights, topics),
            names=dual_encoder.embedded(weights, names),
            priors=priors,
            searched=data.commonest_topics(int(np.clip(well_known, *_SEARCHED_TOPICS))),
        )
        return embedding, resumed_at

    @cached_property
    def _searched_table(self) -> CoarseTable:
        return CoarseTable.of(self.topics[self.searched])

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        grams = self.table.weighted_sums(self.inputs.of_grams(batch.title_grams))
        terms = self.inputs.of_terms(batch.term_counts)
        sums = grams + self.table.weighted_sums(terms)
        if self.inputs.metadata is not None:
            sums += self.table.weighted_sums(self.inputs.of_metadata(batch.metadata))
        papers = l2_normalise(sums)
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

        def cosines(candidates: Candidates) -> np.ndarray:
            return row_dots(papers, candidates.paper, self.topics, candidates.topic)

        return SearchResult(proposals, describe, proposals, cosines)

    def _best_logits(self, papers: np.ndarray) -> sparse.csr_array:
        """A coarse search, whose best topics are then scored exactly."""
        priors = self.priors[self.searched]
        blocks = (papers[first : first + _PAPERS_AT_ONCE] for first in range(0, len(papers), _PAPERS_AT_ONCE))
        columns = [
            dense_top_k(self._searched_table.logits(block, SCALE, priors), _RESCORED)[1] for block in blocks
        ]
        topics = self.searched[np.concatenate(columns)]
        paper = np.repeat(np.arange(len(papers)), topics.shape[1])
        cosines = row_dots(papers, paper, self.topics, topics.ravel()).reshape(topics.shape)
        return top_k(from_rows(SCALE * cosines + self.priors[topics], topics, len(self.priors)), _PROPOSALS)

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

        found = batch.occurrences(len(self.inputs.term_weights))
        values = values_at(vectors, found.paper, found.term) / found.repeats / lengths[found.paper]

        # Pair each occurrence with every topic that is asked of its paper.
        pairs = asked[found.paper]
        each = row_numbers(pairs)
        topics, topic_row = np.unique(pairs.indices, return_inverse=True)
        dots = row_dots(self.topics[topics], topic_row, self.table, found.term[each])
        return Attributions(found.first[each], found.last[each], pairs.indices, dots * values[each])
