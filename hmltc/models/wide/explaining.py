"""Why `wide` proposes a topic: the words that counted, the names that matched and the nearest papers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.concepts import words as written
from hmltc.features.csr import from_entries
from hmltc.features.knn import neighbours_by_topic
from hmltc.features.stem_vectors import Batch
from hmltc.models.wide.long_texts import PassagePapers
from hmltc.models.wide.retriever import Retriever
from hmltc.models.wide.sources.base import Attributes
from hmltc.models.wide.sources.centroids import Centroids
from hmltc.models.wide.sources.metadata import Metadata
from hmltc.models.wide.sources.names import Names
from hmltc.models.wide.sources.neighbours import Neighbours
from hmltc.scoring.explanations.contributions import Contributions, by_paper
from hmltc.scoring.explanations.reasons import Reason, neighbour_reasons

_PASSAGES_SHOWN = 3


def contributions(
    retriever: Retriever, papers: Papers, topics: Sequence[np.ndarray]
) -> Iterator[Contributions]:
    words = written.Words.of(papers, retriever.analyser.tokeniser)
    batch, word_of_token = _read_by_word(retriever, words, papers)
    asked = _marks(topics, retriever.topics)
    sources = [source for source in retriever.sources.values() if isinstance(source, Attributes)]
    if "embedding" in retriever.sources:
        # The embedding tells the same of the words, and tells it better.
        sources = [source for source in sources if not isinstance(source, Centroids)]
    nothing = (np.zeros(0, np.int64),) * 4
    found = zip(nothing, *(source.attribute(batch, asked) for source in sources), strict=True)
    first_token, last_token, topic, weight = map(np.concatenate, found)
    first = word_of_token[first_token]
    last = word_of_token[last_token]
    breaks_before = np.append(0, np.cumsum(~words.joined()))
    is_phrase = breaks_before[first] == breaks_before[last]

    # Words that punctuation keeps apart are no phrase, so each gets half of their weight.
    run_first = np.concatenate([first, last[~is_phrase]])
    run_last = np.concatenate([np.where(is_phrase, last, first), last[~is_phrase]])
    run_topic = np.concatenate([topic, topic[~is_phrase]])
    run_weight = np.concatenate([np.where(is_phrase, weight, weight / 2), weight[~is_phrase] / 2])

    order = np.argsort(run_first, kind="stable")
    runs_by_paper = by_paper(words.paper[run_first[order]], len(papers))
    for own_runs, own_words, columns in zip(
        runs_by_paper, by_paper(words.paper, len(papers)), topics, strict=True
    ):
        runs = order[own_runs]
        spans, span = np.unique(run_first[runs] << 32 | run_last[runs], return_inverse=True)
        distinct, column = np.unique(columns, return_inverse=True)
        weights = np.zeros((len(spans), len(distinct)))
        np.add.at(weights, (span, np.searchsorted(distinct, run_topic[runs])), run_weight[runs])
        yield Contributions(
            (spans >> 32) - own_words.start, (spans & 0xFFFFFFFF) - own_words.start, weights[:, column]
        )


def _read_by_word(retriever: Retriever, words: written.Words, papers: Papers) -> tuple[Batch, np.ndarray]:
    """The batch that scoring reads, and the written word that each of its tokens comes from."""
    if retriever.analyser.tokeniser > 1:
        return retriever.read(papers), np.arange(len(words))
    # The analyser of release 0.2.0 may find several tokens in a written word, or none.
    by_word = retriever.analyser.words(words.distinct.take(words.code))
    word_of_token = by_word.text_of_token.astype(np.int64)
    text_of_word = 2 * words.paper + (words.part == written.ABSTRACT)
    starts = np.searchsorted(text_of_word[word_of_token], np.arange(2 * len(papers) + 1))
    return Batch(replace(by_word, starts=starts), retriever.statistics.terms, papers), word_of_token


def reasons(retriever: Retriever, papers: Papers, topics: Sequence[np.ndarray]) -> list[list[Reason]]:
    batch = retriever.read(papers)
    found = [[Reason(names=[], neighbours=[]) for _ in columns] for columns in topics]
    if isinstance(source := retriever.sources.get("neighbours"), Neighbours):
        nearest = source.nearest(batch)
        for paper, columns in enumerate(topics):
            found[paper] = neighbour_reasons(
                source.ids, neighbours_by_topic(nearest, source.labels, paper, columns)
            )
    if isinstance(source := retriever.sources.get("names"), Names):
        matched = source.found_names(batch, _marks(topics, retriever.topics))
        for paper, columns in enumerate(topics):
            for reason, column in zip(found[paper], columns, strict=True):
                reason["names"] = matched.get((paper, int(column)), [])
    if isinstance(source := retriever.sources.get("metadata"), Metadata):
        for own, by_topic in zip(found, source.reasons(batch, topics), strict=True):
            for reason, counts in zip(own, by_topic, strict=True):
                if counts:
                    reason["metadata"] = counts
    return found


def add_passages(
    found: list[Reason],
    retriever: Retriever,
    passages: PassagePapers,
    scores: sparse.csr_array,
    topics: np.ndarray,
) -> None:
    """Add to one paper's reasons the passages of its body that score best, and the names in any passage."""
    names = retriever.sources.get("names")
    if isinstance(names, Names):
        asked = _marks([topics] * len(passages.papers), retriever.topics)
        matched = names.found_names(retriever.read(passages.papers), asked)
        for reason, topic in zip(found, topics, strict=True):
            more = (name for (_, column), texts in matched.items() if column == topic for name in texts)
            reason["names"] = list(dict.fromkeys([*reason["names"], *more]))
    places = passages.places
    of_body = scores[:, topics].toarray() * passages.is_of_body[:, None]
    for reason, column in zip(found, of_body.T, strict=True):
        best = [row for row in np.argsort(-column, kind="stable")[:_PASSAGES_SHOWN] if column[row] > 0]
        reason["passages"] = [
            {"start": int(places.start[row]), "end": int(places.end[row]), "score": float(column[row])}
            for row in best
        ]


def _marks(topics: Sequence[np.ndarray], width: int) -> sparse.csr_array:
    distinct = [np.unique(columns) for columns in topics]
    starts = np.cumsum([0, *map(len, distinct)])
    return from_entries(
        np.ones(starts[-1]), np.concatenate([np.zeros(0, np.int32), *distinct]), starts, width
    )
