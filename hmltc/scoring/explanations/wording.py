"""A paper's words as explanations number them, and where each stands in its field."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypedDict

import numpy as np
import pyarrow.compute as pc

from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.text.keys import word_keys
from hmltc.data.text.tokens import TOKENISER, fold_plurals
from hmltc.features.concepts.words import Words
from hmltc.scoring.explanations.contributions import SEPARATOR, by_paper

TextField = Literal["title", "keywords", "abstract", "body"]


class Span(TypedDict):
    field: TextField
    start: int  # in characters of the cleaned field
    end: int


@dataclass(frozen=True)
class Wording:
    """One paper's words in reading order: the title, the keywords and then the abstract."""

    texts: list[str]
    last_field: TextField  # The start of the body stands in for a missing abstract.
    begin: np.ndarray  # in characters of `text`
    end: np.ndarray
    keys: np.ndarray  # the same whatever the case and number
    is_content: np.ndarray
    is_unspaced: np.ndarray

    @classmethod
    def each(cls, papers: Papers) -> Iterator[Self]:
        words = Words.of(papers, TOKENISER)
        starts_character = words.data & 0xC0 != 0x80  # not a continuation byte of UTF-8
        character_of_byte = np.cumsum(starts_character) - 1
        begin = character_of_byte[words.begin]
        end = character_of_byte[words.end]
        keys = word_keys(fold_plurals(pc.utf8_lower(words.distinct))).take(words.code)
        is_content = words.is_content()
        is_unspaced = words.is_unspaced()
        offset = 1  # `Words` puts a line break before the first text.
        rows = papers.with_lead_as_abstract().table.select(TEXT_COLUMNS).to_pylist()
        has_lead = papers.has("body") & ~papers.has("abstract")
        for paper, is_lead, own in zip(rows, has_lead, by_paper(words.paper, len(papers)), strict=True):
            texts = [paper["title"], *paper["keywords"], paper["abstract"]]
            last_field: TextField = "body" if is_lead else "abstract"
            yield cls(
                texts,
                last_field,
                begin[own] - offset,
                end[own] - offset,
                keys[own],
                is_content[own],
                is_unspaced[own],
            )
            offset += sum(len(text) + len(SEPARATOR) for text in texts)

    @cached_property
    def text(self) -> str:
        return SEPARATOR.join(self.texts)

    def spelling(self, first: int, last: int) -> str:
        return self.text[self.begin[first] : self.end[last]]

    def span(self, first: int, last: int) -> Span:
        """Where a run of words stands in its field. The keywords count as one text, joined by `SEPARATOR`."""
        start = int(self.begin[first])
        end = int(self.end[last])
        offsets: dict[TextField, int] = {
            self.last_field: len(self.text) - len(self.texts[-1]),
            "keywords": len(self.texts[0]) + len(SEPARATOR),
            "title": 0,
        }
        field = next(name for name, offset in offsets.items() if start >= offset)
        return {"field": field, "start": start - offsets[field], "end": end - offsets[field]}

    def without(self, words: np.ndarray) -> dict[str, Any]:
        """The paper with these words left out."""
        characters = list(self.text)
        for begin, end in zip(self.begin[words].tolist(), self.end[words].tolist(), strict=True):
            characters[begin:end] = " " * (end - begin)
        texts = []
        start = 0
        for text in self.texts:
            blanked = "".join(characters[start : start + len(text)])
            texts.append(" ".join(blanked.split()))
            start += len(text) + len(SEPARATOR)
        return {"title": texts[0], "keywords": list(filter(None, texts[1:-1])), "abstract": texts[-1]}


def word_ranges(papers: Papers, tokeniser: int, later: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each paper's words by one tokeniser, their first and last words by a later one, which cuts finer."""
    coarse = Words.of(papers, tokeniser)
    fine = Words.of(papers, later)
    firsts = np.searchsorted(fine.begin, coarse.begin)
    lasts = np.searchsorted(fine.begin, coarse.end) - 1
    for own, own_fine in zip(
        by_paper(coarse.paper, len(papers)), by_paper(fine.paper, len(papers)), strict=True
    ):
        yield firsts[own] - own_fine.start, lasts[own] - own_fine.start
