"""A long text is scored passage by passage, since the model learned from texts of about that length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import Papers
from hmltc.features.logistic import fit_logistic
from hmltc.features.passages import PASSAGE_BYTES, Passages, split_passages
from hmltc.models.base import Examples, batch_size

TextLogits = Callable[[Papers], tuple[np.ndarray, np.ndarray]]
"""Gives papers × topics logits by title, keywords and abstract, and whether each paper has a known term."""

_LONGEST_ABSTRACT = 3 * PASSAGE_BYTES  # A longer one is a full text in the wrong field.
_PAPERS_AT_ONCE = 16
_USUAL_WEIGHTS = np.array([0.85, 0.15, 0.5, 0, 0])  # for `_features`, the topic's prior logit, and a constant
_PRECISION = 20.0
_DEV_PAPERS = 500


class ScoredPassages(NamedTuple):
    """One paper's passages that have a known term."""

    paper: int
    start: np.ndarray  # in characters
    end: np.ndarray
    logits: np.ndarray  # passages × topics


@dataclass(frozen=True)
class PassagePooling:
    weights: np.ndarray  # for `_features`
    bias: np.ndarray  # for each topic

    @classmethod
    def fit(
        cls, text_logits: TextLogits, dev: Examples, trained: np.ndarray, prior_logits: np.ndarray
    ) -> Self:
        """By logistic regression on the dev papers that have a long text. With none, the usual weights."""
        constants = np.column_stack([prior_logits, np.ones_like(prior_logits)])
        features = [np.zeros((0, len(_USUAL_WEIGHTS)))]
        truth = [np.zeros(0)]
        for papers, targets in dev.examples(min(_DEV_PAPERS, batch_size(len(trained)))):
            for own in scored_passages(text_logits, papers):
                [logits], _ = text_logits(papers.take(np.array([own.paper])))
                features.append(np.hstack([_features(logits, own.logits), constants])[trained])
                truth.append(targets[[own.paper]].toarray()[0, trained])
            if len(truth) > _DEV_PAPERS:
                break
        fitted = fit_logistic(np.vstack(features), np.concatenate(truth), _USUAL_WEIGHTS, _PRECISION)
        return cls(fitted[:-2].astype(np.float32), (constants @ fitted[-2:]).astype(np.float32))

    def pool(self, logits: np.ndarray, passage_logits: np.ndarray) -> np.ndarray:
        """One paper's logits, from those of its title and abstract and those of its passages."""
        return _features(logits, passage_logits) @ self.weights + self.bias


def _features(logits: np.ndarray, passage_logits: np.ndarray) -> np.ndarray:
    """Topics × features: the logit by title and abstract, the passages' mean, and the best passage's lead.

    Every lead grows with the number of passages, so it is taken against the mean lead of all topics.
    """
    mean = passage_logits.mean(axis=0)
    lead = passage_logits.max(axis=0) - mean
    return np.column_stack([logits, mean, lead - lead.mean()])


def long_texts(papers: Papers) -> tuple[np.ndarray, pa.Array]:
    """The papers that have a body, or an abstract as long as one; and each one's body, and then such an abstract."""
    has_long_abstract = pc.binary_length(papers.abstracts).to_numpy() > _LONGEST_ABSTRACT
    rows = np.flatnonzero(papers.has("body") | has_long_abstract)
    abstracts = pc.if_else(has_long_abstract[rows], papers.abstracts.take(rows), "")
    joined = pc.binary_join_element_wise(papers.bodies.take(rows), abstracts, " ")
    return rows, pc.utf8_trim_whitespace(joined)


def as_abstracts(passages: Passages) -> Papers:
    return Papers.of(pa.table({"abstract": passages.texts}))


def scored_passages(text_logits: TextLogits, papers: Papers) -> Iterator[ScoredPassages]:
    rows, texts = long_texts(papers)
    for first in range(0, len(rows), _PAPERS_AT_ONCE):
        passages = split_passages(texts[first : first + _PAPERS_AT_ONCE])
        logits, has_terms = text_logits(as_abstracts(passages))
        for number in np.unique(passages.row[has_terms]):
            own = has_terms & (passages.row == number)
            yield ScoredPassages(rows[first + number], passages.start[own], passages.end[own], logits[own])
