"""From words to token ids. Training and prediction both go through here."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.models.scihtc.words import WordSplitter

PADDING = 0
UNKNOWN = 1
SEQUENCES = pa.schema(
    [
        ("text", pa.list_(pa.int32())),
        ("tags", pa.list_(pa.bool_())),  # one for each token of the text
        ("keywords", pa.list_(pa.int32())),
        ("labels", pa.list_(pa.string())),
    ]
)
NO_TAG = -1  # on padding, special tokens and appended keywords


@dataclass(frozen=True)
class StemVocabulary:
    """One token for each word."""

    words: Sequence[str]

    def __len__(self) -> int:
        return len(self.words) + UNKNOWN + 1

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.words, UNKNOWN + 1)}

    def encode(self, words: list[str]) -> tuple[list[int], list[int]]:
        """Token ids, and the position in `words` that each comes from."""
        return [self.ids.get(word, UNKNOWN) for word in words], list(range(len(words)))


@dataclass(frozen=True)
class WordPieceVocabulary:
    """A transformer's word pieces."""

    tokenizer: str  # as the `tokenizers` library writes it: JSON

    def encode(self, words: list[str]) -> tuple[list[int], list[int]]:
        pieces = _tokenizer(self.tokenizer).encode(" ".join(words), add_special_tokens=False)
        # A piece is placed by its end, since some tokenizers count the space before a word as part of it.
        word_ends = np.cumsum([len(word) + 1 for word in words]) - 1
        piece_ends = [end for _, end in pieces.offsets]
        return pieces.ids, np.searchsorted(word_ends, piece_ends).tolist()


@lru_cache(maxsize=2)
def _tokenizer(stored: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(stored)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # A paper that mentions <s> does not thereby start anew.
    return tokenizer


@dataclass(frozen=True)
class PaperTokenizer:
    splitter: WordSplitter
    vocabulary: StemVocabulary | WordPieceVocabulary

    def sequences(self, papers: Papers) -> pa.Table:
        """Token ids and tags, a row for each paper. Every piece of a word has the word's tag."""
        texts = []
        tags = []
        keywords = []
        for paper in self.splitter.papers(papers):
            ids, word_of_token = self.vocabulary.encode(paper.text.words)
            texts.append(ids)
            tags.append([paper.tags[word] for word in word_of_token])
            keyword_ids, _ = self.vocabulary.encode(paper.keywords)
            keywords.append(keyword_ids)
        return pa.table([texts, tags, keywords, papers.labels], schema=SEQUENCES)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PaperTokenizer":
        splitter = WordSplitter(**stored["splitter"])
        vocabulary_class = StemVocabulary if splitter.stemmed else WordPieceVocabulary
        return cls(splitter, vocabulary_class(**stored["vocabulary"]))


class InputRow(NamedTuple):
    ids: list[int]
    tags: list[int]  # for each token: 1 within a keyword, 0 outside, or NO_TAG


@dataclass(frozen=True)
class InputLayout:
    """What stands in a network's input."""

    text: bool
    keywords: bool
    limit: int
    opening: Sequence[int] = ()  # such as [CLS]
    closing: Sequence[int] = ()

    @property
    def room(self) -> int:
        """How many tokens of text and keywords fit."""
        return self.limit - len(self.opening) - len(self.closing)

    def arrange(self, sequences: pa.Table) -> list[InputRow]:
        """Each paper's token ids and tags, with the keywords after the text (Sadat and Caragea 2022, Eq. 1)."""
        rows = []
        for row in sequences.select(["text", "tags", "keywords"]).to_pylist():
            text = row["text"] if self.text else []
            keyword_room = max(self.room // 2, self.room - len(text))  # half, or all that the text leaves
            keywords = row["keywords"][:keyword_room] if self.keywords else []
            text = text[: self.room - len(keywords)]
            ids = [*self.opening, *text, *keywords, *self.closing] or [UNKNOWN]
            tags = [NO_TAG] * len(self.opening) + row["tags"][: len(text)]
            tags += [NO_TAG] * (len(ids) - len(tags))
            rows.append(InputRow(ids, tags))
        return rows


def padded(rows: Sequence[Sequence[int]], filler: int = PADDING) -> tuple[np.ndarray, np.ndarray]:
    """The rows as a matrix no wider than the longest, and the mask of its cells that are not padding."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(mask.shape, filler, np.int64)
    matrix[mask] = np.concatenate(rows)
    return matrix, mask
