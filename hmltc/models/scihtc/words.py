"""From a paper to its words and their keyword tags (Sadat and Caragea 2022, section 4.3 and Appendix D)."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain

import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.data.text.stopwords import STOP_WORDS

_FULL_STOP = re.compile(r"\.(?=\s)")  # NLTK splits off only a text's last one, unless it downloads a model.
_PARTS = re.compile(r"[^\W_]+")
_QUOTES = {"``": '"', "''": '"'}
_CHARACTERS_PER_WORD = 40  # Generous, and it bounds the time that a very long text takes.


@dataclass(frozen=True)
class SplitText:
    """The words of a text that a model reads, and where each stands among all its tokens."""

    tokens: list[str]  # with stop words, unstemmed
    positions: list[int]  # each word's index in `tokens`
    words: list[str]


@dataclass(frozen=True)
class TaggedPaper:
    text: SplitText
    tags: list[bool]  # whether each word of the text is part of a keyword
    keywords: list[str]  # the words of all its keywords


@dataclass(frozen=True)
class WordSplitter:
    stemmed: bool  # for the LSTM and the CNN, which also lose punctuation
    max_tokens: int
    max_keyword_tokens: int

    def papers(self, papers: Papers) -> Iterator[TaggedPaper]:
        limit = self.max_tokens
        for paper in papers:
            fields = filter(None, (paper["title"], paper["abstract"]))
            text = self.split(". ".join(fields))
            phrases = [self.split(keyword).words for keyword in paper["keywords"]]
            yield TaggedPaper(
                text=SplitText(text.tokens, text.positions[:limit], text.words[:limit]),
                tags=tag(text.words, phrases)[:limit],
                keywords=list(chain(*phrases))[: self.max_keyword_tokens],
            )

    def split(self, text: str) -> SplitText:
        max_characters = (self.max_tokens + 20) * _CHARACTERS_PER_WORD
        text = _FULL_STOP.sub(" .", text[:max_characters].lower())
        tokens = [_QUOTES.get(token, token) for token in _tokenizer()(text)]
        if self.stemmed:  # Punctuation becomes an empty token, which still parts two phrases.
            tokens = [part for token in tokens for part in _PARTS.findall(token) or [""]]
        positions = [position for position, token in enumerate(tokens) if token and token not in STOP_WORDS]
        words = [tokens[position] for position in positions]
        if self.stemmed:
            words = [stem(word) for word in words]
        return SplitText(tokens, positions, words)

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


def tagged_phrases(text: SplitText, tags: Sequence[bool]) -> list[str]:
    """The distinct runs of tagged words, unstemmed. A run ends at punctuation and at stop words but "of"."""
    runs: list[list[int]] = []
    for position, is_tagged in zip(text.positions, tags, strict=True):
        if not is_tagged or not _PARTS.search(text.tokens[position]):
            continue
        between = text.tokens[runs[-1][-1] + 1 : position] if runs else None
        if between in ([], ["of"]):
            runs[-1].append(position)
        else:
            runs.append([position])
    phrases = (" ".join(text.tokens[run[0] : run[-1] + 1]) for run in runs)
    return list(dict.fromkeys(phrases))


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
