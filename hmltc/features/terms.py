"""Papers as terms: their words and pairs of adjacent words, each known by a 64-bit key.

The keys are part of a stored model's format: a change to them is a new format version.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import Papers
from hmltc.data.text.keys import MULTIPLIER
from hmltc.data.text.tokens import content_keys
from hmltc.features import kernels


@dataclass(frozen=True)
class Terms:
    """Each occurrence of a term in a batch. Stop words are left out, and a pair stays within one text.

    A paper's texts are its title, its keywords and last its abstract, or else the start of its body.
    """

    keys: np.ndarray
    text_starts: np.ndarray  # in `keys`, with the end last
    first_texts: np.ndarray  # of each paper, with the end last

    @classmethod
    def of(cls, papers: Papers, tokeniser: int) -> "Terms":
        papers = papers.with_lead_as_abstract()
        rows = np.arange(len(papers))
        keyword_counts = pc.list_value_length(papers.keywords).to_numpy()
        paper_of_text = np.concatenate([rows, np.repeat(rows, keyword_counts), rows])
        texts = pa.concat_arrays([papers.titles, papers.keywords.flatten(), papers.abstracts])
        words, word_starts = content_keys(texts, tokeniser)
        order = np.argsort(paper_of_text, kind="stable")
        term_counts = np.maximum(2 * np.diff(word_starts)[order] - 1, 0)
        text_starts = np.append(0, term_counts.cumsum())
        keys = np.empty(text_starts[-1], np.uint64)
        kernels.add_pairs(words, word_starts, order, MULTIPLIER, keys, text_starts)
        return cls(keys, text_starts, np.append(0, np.cumsum(keyword_counts + 2)))

    @property
    def paper_starts(self) -> np.ndarray:
        return self.text_starts[self.first_texts]


def is_first_in_run(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each key is new to its run `keys[starts[i]:starts[i + 1]]`, such as one paper's."""
    is_first = np.empty(len(keys), np.bool_)
    slots = kernels.empty_slots(np.diff(starts).max(initial=0))
    kernels.mark_firsts(keys.view(np.uint64), starts, slots, is_first)
    return is_first


def is_pair(keys: np.ndarray) -> np.ndarray:
    """The keys of words are odd, which makes those of pairs even."""
    return keys & 1 == 0
