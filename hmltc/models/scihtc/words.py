"""From a paper to its words and their keyword tags (Sadat and Caragea 2022, section 4.3 and Appendix D)."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain

import pyarrow as pa

from hmltc.papers import Papers
from hmltc.text.stopwords import STOP_WORDS

_FULL_STOP = re.compile(r"\.(?=\s)")  # NLTK splits off only a text's last one, unless it downloads a model.
_PARTS = re.compile(r"[^\W_]+")
_QUOTES = {"``": '"', "''": '"'}
_CHARACTERS_PER_WORD = 40  # Generous, and it bounds the time that a very long text takes.


@dataclass(frozen=True)
class Words:
    """The words of a text that a model reads, and where each stands among all its tokens."""

    tokens: list[str]
    places: list[int]
    words: list[str]


@dataclass(frozen=True)
class Paper:
    text: Words
    tags: list[bool]
    keywords: list[str]


@dataclass(frozen=True)
class Splitter:
    stemmed: bool  # for the LSTM and the CNN, which also lose punctuation
    max_tokens: int
    max_keyword_tokens: int

    def papers(self, papers: Papers) -> Iterator[Paper]:
        limit = self.max_tokens
        for paper in papers:
            text = self.split(". ".join(filter(None, (paper["title"], paper["abstract"]))))
            phrases = [self.split(keyword).words for keyword in paper["keywords"]]
            yield Paper(
                Words(text.tokens, text.places[:limit], text.words[:limit]),
                tag(text.words, phrases)[:limit],
                list(chain(*phrases))[: self.max_keyword_tokens],
            )

    def split(self, text: str) -> Words:
        text = _FULL_STOP.sub(" .", text[: (self.max_tokens + 20) * _CHARACTERS_PER_WORD].lower())
        tokens = [_QUOTES.get(token, token) for token in _tokenizer()(text)]
        if self.stemmed:
            tokens = [part for token in tokens for part in _PARTS.findall(token) or [""]]
        places = [place for place, token in enumerate(tokens) if token and token not in STOP_WORDS]
        return Words(tokens, places, [stem(tokens[p]) if self.stemmed else tokens[p] for p in places])

    def occurrences(self, papers: Papers) -> pa.Table:
        """Every word that a model may read of these papers, once for each time that it occurs."""
        words = [word for paper in self.papers(papers) for word in (*paper.text.words, *paper.keywords)]
        return pa.table({"word": pa.array(words, pa.string())})


def tag(words: list[str], phrases: Sequence[list[str]]) -> list[bool]:
    """Whether each word is part of an exact match of a whole phrase."""
    tags = [False] * len(words)
    for phrase in filter(None, phrases):
        for start, word in enumerate(words):
            if word == phrase[0] and words[start : start + len(phrase)] == phrase:
                tags[start : start + len(phrase)] = [True] * len(phrase)
    return tags


def tagged_phrases(text: Words, tags: Sequence[bool]) -> list[str]:
    """The distinct runs of tagged words, unstemmed. A run ends at punctuation and at stop words but "of"."""
    runs: list[list[int]] = []
    for place, is_tagged in zip(text.places, tags, strict=True):
        if not is_tagged or not _PARTS.search(text.tokens[place]):
            continue
        if runs and text.tokens[runs[-1][-1] + 1 : place] in ([], ["of"]):
            runs[-1].append(place)
        else:
            runs.append([place])
    return list(dict.fromkeys(" ".join(text.tokens[run[0] : run[-1] + 1]) for run in runs))


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    return _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem import PorterStemmer  # slow to import

    return PorterStemmer().stem


@cache
def _tokenizer() -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer().tokenize
