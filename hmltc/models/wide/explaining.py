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
from hmltc.models.wide.retriever import Retriever
from hmltc.models.wide.sources.base import Attributes
from hmltc.models.wide.sources.names import Names
from hmltc.models.wide.sources.neighbours import Neighbours
from hmltc.scoring.explanations.contributions import Contributions, by_paper
from hmltc.scoring.explanations.reasons import Reason

_NEIGHBOURS_SHOWN = 3


def contributions(
    retriever: Retriever, papers: Papers, topics: Sequence[np.ndarray]
) -> Iterator[Contributions]:
    words = written.Words.of(papers)
    batch, word_of_token = _read_by_word(retriever, words, len(papers))
    asked = _marks(topics, retriever.topics)
    sources = [source for source in retriever.sources.values() if isinstance(source, Attributes)]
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


def _read_by_word(retriever: Retriever, words: written.Words, papers: int) -> tuple[Batch, np.ndarray]:
    """The batch that scoring reads, and the written word that each of its tokens comes from."""
    by_word = retriever.analyser.words(words.distinct.take(words.code))
    word_of_token = by_word.text_of_token.astype(np.int64)
    text_of_word = 2 * words.paper + (words.part == written.ABSTRACT)
    starts = np.searchsorted(text_of_word[word_of_token], np.arange(2 * papers + 1))
    return Batch(replace(by_word, starts=starts), retriever.statistics.terms), word_of_token


def reasons(retriever: Retriever, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
    batch = retriever.read(papers)
    names = retriever.sources.get("names")
    neighbours = retriever.sources.get("neighbours")
    matched = names.found_names(batch, _marks(topics, retriever.topics)) if isinstance(names, Names) else {}
    nearest = neighbours.nearest(batch) if isinstance(neighbours, Neighbours) else None
    for paper, columns in enumerate(topics):
        found = [Reason(names=matched.get((paper, int(column)), []), neighbours=[]) for column in columns]
        if isinstance(neighbours, Neighbours):
            having = neighbours_by_topic(nearest, neighbours.labels, paper, columns)
            for reason, rows in zip(found, having, strict=True):
                reason["neighbours"] = neighbours.ids.take(rows[:_NEIGHBOURS_SHOWN]).to_pylist()
        yield found


def _marks(topics: Sequence[np.ndarray], width: int) -> sparse.csr_array:
    distinct = [np.unique(columns) for columns in topics]
    starts = np.cumsum([0, *map(len, distinct)])
    return from_entries(
        np.ones(starts[-1]), np.concatenate([np.zeros(0, np.int32), *distinct]), starts, width
    )
