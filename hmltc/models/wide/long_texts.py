"""Texts that are longer than those a model learned from: each passage is scored like a paper, and the scores joined."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import expit, logit

from hmltc.data.papers import Papers
from hmltc.features.csr import from_entries, row_numbers, values_at, with_values
from hmltc.features.passages import Passages, split_passages
from hmltc.models.wide.linear_ranker import fit_logistic
from hmltc.models.wide.sources.base import distinct_cells

_OPENING_CHARACTERS = 6000  # An abstract that is longer is a full text.
_LEAST_ABSTRACT_SHARE = 0.05
_TITLE_BYTES = 120
_MOST_TITLE_PASSAGES = 96
_FLOOR = 0.002  # the score of a topic that was no candidate
_REFERENCE_LABELS = 150_000  # about as many as the models had for which the weights below were set
_PRIOR_STRENGTH = 10
# Of `pooled_features`, with the bias last. `python benchmarks/full_texts.py DATA --fit-weights` prints them.
_WEIGHTS = (0.24, 0.33, 0.42, 0.19, 0.33, -0.11, -0.14)
_TITLE_WEIGHTS = (0.36, 0.68, 0.4, -0.02, 0.55, -0.33, 2.22)


class PassagePapers(NamedTuple):
    """Each passage of a batch's long texts, as a paper that the sources can read."""

    papers: Papers
    places: Passages  # `row` is the paper that it is from
    is_of_body: np.ndarray  # and not of a long abstract


@dataclass(frozen=True)
class LongTexts:
    titles_only: bool  # whether the model learned from titles, so that even an abstract is too long for it
    weights: list[float]

    @classmethod
    def of(cls, *, titles_only: bool) -> Self:
        return cls(titles_only, list(_TITLE_WEIGHTS if titles_only else _WEIGHTS))

    def openings(self, papers: Papers) -> Papers:
        """The papers, cut to what the sources read in one piece."""
        if not self.has_passages(papers).any():
            return papers
        abstracts = pc.utf8_slice_codeunits(papers.with_lead_as_abstract().abstracts, 0, _OPENING_CHARACTERS)
        nothing = pa.repeat("", len(papers))
        if not self.titles_only:
            return papers.replace(abstract=abstracts, body=nothing)
        first_words = pc.utf8_slice_codeunits(abstracts, 0, _TITLE_BYTES)
        titles = pc.if_else(papers.has("title"), papers.titles, first_words)
        return papers.replace(title=titles, abstract=nothing, body=nothing)

    def passages(self, papers: Papers) -> PassagePapers:
        abstracts = pc.if_else(self._is_long(papers), papers.abstracts, "")
        in_turn = np.arange(2 * len(papers)).reshape(2, -1).T.ravel()
        texts = pa.concat_arrays([abstracts, papers.bodies]).take(in_turn)
        sizes = (_TITLE_BYTES, _MOST_TITLE_PASSAGES) if self.titles_only else ()
        found = split_passages(texts, *sizes)
        paper, is_of_body = np.divmod(found.row, 2)
        nothing = pa.repeat("", len(papers))
        copies = papers.replace(abstract=nothing, body=nothing).take(paper)
        copies = copies.replace(**{"title" if self.titles_only else "abstract": found.texts})
        return PassagePapers(copies, found._replace(row=paper), is_of_body == 1)

    def has_passages(self, papers: Papers) -> np.ndarray:
        return self._is_long(papers) | papers.has("body")

    def join(self, pairs: sparse.csr_array, features: np.ndarray) -> sparse.csr_array:
        """Papers × topics: the probabilities, from what `pooled_features` gives."""
        return with_values(pairs, expit(features @ self.weights[:-1] + self.weights[-1]))

    def fitted(self, features: np.ndarray, is_label: np.ndarray) -> Self:
        """With the weights moved toward those that suit these `pooled_features`."""
        weights = fit_logistic(features, is_label, np.array(self.weights), _PRIOR_STRENGTH)
        return replace(self, weights=weights.tolist())

    def _is_long(self, papers: Papers) -> np.ndarray:
        if self.titles_only:
            return papers.has("abstract")
        return pc.utf8_length(papers.abstracts).to_numpy() > _OPENING_CHARACTERS


def has_only_titles(sample: Papers) -> bool:
    has_more = sample.has("abstract") | sample.has("body")
    return bool(has_more.mean() < _LEAST_ABSTRACT_SHARE)


def pooled_features(
    openings: sparse.csr_array,
    passages: sparse.csr_array,
    named: sparse.csr_array,
    paper: np.ndarray,
    examples: np.ndarray,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Each paper's candidates, with a row of features for each.

    `openings` has a row of scores for each paper, and `passages` for each passage, which is of a `paper`. `named`
    marks the topics that each passage names, and `examples` counts each topic's training papers.
    """
    rows = np.concatenate([row_numbers(openings), paper[row_numbers(passages)]])
    pairs, cell = distinct_cells(rows, np.concatenate([openings.indices, passages.indices]), openings.shape)
    row = row_numbers(pairs)
    counts = np.maximum(np.bincount(paper, minlength=openings.shape[0]), 1)[row]
    opening = values_at(openings, row, pairs.indices)
    mean = np.bincount(cell[openings.nnz :], passages.data, pairs.nnz) / counts
    highest = np.zeros(pairs.nnz, np.float32)
    np.maximum.at(highest, cell[openings.nnz :], passages.data)
    first_passages = np.searchsorted(paper, np.arange(openings.shape[0] + 1))
    by_paper = from_entries(named.data, named.indices, named.indptr[first_passages], named.shape[1])
    naming_share = values_at(by_paper, row, pairs.indices) / counts
    scale = _REFERENCE_LABELS / max(examples.sum(), _REFERENCE_LABELS)
    features = [
        *(logit(_FLOOR + (1 - 2 * _FLOOR) * scores) for scores in (opening, mean, highest)),
        naming_share > 0,
        np.sqrt(naming_share),
        np.log1p(scale * examples[pairs.indices]),  # A common topic scores well in some passage by chance.
    ]
    return pairs, np.column_stack(features)
