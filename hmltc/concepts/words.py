"""Texts as words in their surroundings, and the runs of words that could be a concept.

Unlike `hmltc.text.tokens`, this keeps the case and the punctuation, which tell a phrase from an accident.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.papers import Papers
from hmltc.text.keys import word_keys
from hmltc.text.stopwords import is_stop_word
from hmltc.text.tokens import fold_plurals

MAX_WORDS = 6
TITLE, KEYWORD, ABSTRACT = range(3)

_ODD = np.uint64(0x9E3779B97F4A7C15)
_IN_WORD = bytes(byte >= 0x80 or chr(byte).isalnum() for byte in range(256))
_TO_ASCII = {
    r"[\x{2010}-\x{2013}]": "-",
    r"\x{2019}": "'",
    r"[\x{201c}\x{201d}\x{ab}\x{bb}]": '"',
    r"[^\x00-\x7f\p{L}\p{N}\p{M}]": ";",
}
_IRREGULAR = {
    "analyses": "analysis",
    "automata": "automaton",
    "biases": "bias",
    "caches": "cache",
    "corpora": "corpus",
    "criteria": "criterion",
    "equilibria": "equilibrium",
    "gases": "gas",
    "hypotheses": "hypothesis",
    "indices": "index",
    "lenses": "lens",
    "matrices": "matrix",
    "nuclei": "nucleus",
    "phenomena": "phenomenon",
    "polyhedra": "polyhedron",
    "spectra": "spectrum",
    "supernovae": "supernova",
    "vertices": "vertex",
    "viruses": "virus",
    "vortices": "vortex",
}


@dataclass(frozen=True)
class Spans:
    """Runs of words, each with a key that ignores case, hyphens and plurals."""

    first: np.ndarray
    length: np.ndarray
    key: np.ndarray

    @property
    def last(self) -> np.ndarray:
        return self.first + self.length - 1

    def take(self, rows: np.ndarray) -> "Spans":
        return Spans(self.first[rows], self.length[rows], self.key[rows])

    def among(self, keys: np.ndarray) -> tuple["Spans", np.ndarray]:
        """The spans that have one of these keys, and the place of each one's key."""
        places = pc.index_in(self.key, value_set=pa.array(keys, pa.int64())).fill_null(-1).to_numpy()
        found = np.flatnonzero(places >= 0)
        return self.take(found), places[found]


@dataclass(frozen=True)
class Words:
    """The words of a batch, in reading order. All the arrays but `data` and `distinct` have an entry per word."""

    data: np.ndarray  # the bytes of the texts, with line breaks around each
    distinct: pa.Array  # as written
    code: np.ndarray  # the place in `distinct`
    begin: np.ndarray  # the place in `data`
    end: np.ndarray
    paper: np.ndarray
    part: np.ndarray  # TITLE, KEYWORD or ABSTRACT

    @classmethod
    def of(cls, papers: Papers) -> "Words":
        """Each paper is read as its title, its keywords and then its abstract."""
        rows, keywords = np.arange(len(papers)), papers.keywords
        keyword_rows = np.repeat(rows, pc.list_value_length(keywords).to_numpy())
        paper = np.concatenate([rows, keyword_rows, rows])
        part = np.repeat([TITLE, KEYWORD, ABSTRACT], [len(rows), len(keyword_rows), len(rows)])
        order = np.argsort(paper, kind="stable")
        texts = pa.concat_arrays([papers.titles, keywords.flatten(), papers.abstracts]).take(order)
        return cls._split(texts, paper[order], part[order])

    @classmethod
    def of_texts(cls, texts: pa.Array) -> "Words":
        return cls._split(texts, np.arange(len(texts)), np.full(len(texts), ABSTRACT))

    @classmethod
    def _split(cls, texts: pa.Array, paper: np.ndarray, part: np.ndarray) -> "Words":
        data, bounds = _joined_bytes(texts)
        inside = np.frombuffer(data.translate(_IN_WORD), bool)
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        # Words and gaps alternate, so the buffer is an Arrow array as it lies.
        buffers = [None, pa.py_buffer(np.append(edges, len(data))), pa.py_buffer(data)]
        pieces = pa.Array.from_buffers(pa.large_string(), len(edges), buffers)
        encoded = pieces.take(np.arange(0, len(edges), 2)).dictionary_encode()
        begin, end = edges[::2].copy(), edges[1::2].copy()
        sizes = np.diff(np.searchsorted(begin, bounds))
        where = np.repeat(paper.astype(np.int32), sizes), np.repeat(part.astype(np.int8), sizes)
        return cls(
            np.frombuffer(data, np.uint8), encoded.dictionary, encoded.indices.to_numpy(), begin, end, *where
        )

    def __len__(self) -> int:
        return len(self.code)

    def matching(self, pattern: str) -> np.ndarray:
        """Which words match this regular expression, as they are written."""
        return self._spread(pc.match_substring_regex(self.distinct, pattern))

    def one_of(self, listed: str) -> np.ndarray:
        wanted = pa.array(listed.split(), self.distinct.type)
        return self._spread(pc.is_in(pc.utf8_lower(self.distinct), value_set=wanted))

    def _spread(self, marks: pa.BooleanArray) -> np.ndarray:
        return marks.to_numpy(zero_copy_only=False).take(self.code)

    def after(self, characters: bytes) -> np.ndarray:
        return np.isin(self.data.take(self.begin - 1), list(characters), kind="table")

    def before(self, characters: bytes) -> np.ndarray:
        return np.isin(self.data.take(self.end), list(characters), kind="table")

    def is_content(self) -> np.ndarray:
        """Neither a stop word, nor part of "et al.", nor a TeX command."""
        stop = self._spread(is_stop_word(pc.utf8_lower(self.distinct)))
        return ~(stop | self.matching("^(et|al)$") | self.after(b"\\"))

    def joined(self) -> np.ndarray:
        """Whether only a space, a hyphen or an apostrophe lies between each word and the next."""
        gap = np.append(self.begin[1:], 0)[: len(self)] - self.end
        en_dash = (gap == 2) & self.before(b"-") & np.roll(self.after(b"-"), -1)
        return (gap == 1) & self.before(b" -'") | en_dash

    def spans(self) -> Spans:
        """Every run of up to `MAX_WORDS` words that crosses no punctuation and has a content word at each end."""
        keys = word_keys(_base_forms(self.distinct)).take(self.code)
        content, joined = self.is_content(), self.joined()
        last = np.flatnonzero(content).astype(np.int32)
        key, found = keys.take(last), []
        for length in range(1, MAX_WORDS + 1):
            whole = np.flatnonzero(content.take(last))
            found.append(
                (last.take(whole) - length + 1, np.full(len(whole), length, np.int8), key.take(whole))
            )
            going = np.flatnonzero(joined.take(last))
            last = last.take(going) + 1
            key = key.take(going) * _ODD + keys.take(last)
        first, lengths, key = map(np.concatenate, zip(*found, strict=True))
        return Spans(first, lengths, key.view(np.int64))

    def spelling(self, spans: Spans) -> pa.StringArray:
        begin = self.begin.take(spans.first)
        sizes = self.end.take(spans.last) - begin
        offsets = np.append(0, sizes.cumsum())
        data = self.data.take(np.repeat(begin - offsets[:-1], sizes) + np.arange(offsets[-1]))
        return pa.StringArray.from_buffers(
            len(sizes), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
        )


def name_keys(names: pa.Array) -> np.ndarray:
    """The key of each name as a whole. It is 0 for a name that no span can have."""
    words = Words.of_texts(names)
    spans = words.spans()
    name = words.paper.take(spans.first)
    whole = spans.length == np.bincount(words.paper, minlength=len(names)).take(name)
    keys = np.zeros(len(names), np.int64)
    keys[name[whole]] = spans.key[whole]
    return keys


def _base_forms(words: pa.Array) -> pa.Array:
    singular = pc.replace_substring_regex(words, r"^([A-Z]{2,})s$", r"\1")
    lower = pc.utf8_lower(pc.utf8_normalize(singular, "NFKC"))
    irregular = pc.index_in(lower, value_set=pa.array(_IRREGULAR.keys(), words.type))
    return pc.coalesce(pa.array(_IRREGULAR.values(), words.type).take(irregular), fold_plurals(lower))


def _joined_bytes(texts: pa.Array) -> tuple[bytes, np.ndarray]:
    """All the texts in one buffer, with punctuation past ASCII replaced, and where each text begins."""
    if not len(texts):
        return b"\n", np.zeros(1, np.int64)
    nothing, line_break = (pa.scalar(text, pa.large_string()) for text in ("", "\n"))
    texts = texts.cast(pa.large_string()).fill_null(nothing)
    foreign = pc.invert(pc.string_is_ascii(texts))
    if foreign.true_count:
        plain = texts.filter(foreign)
        for pattern, replacement in _TO_ASCII.items():
            plain = pc.replace_substring_regex(plain, pattern, replacement)
        texts = pc.replace_with_mask(texts, foreign, plain)
    padded = pc.binary_join_element_wise(nothing, texts, nothing, line_break)
    _, offsets, data = padded.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(padded) + 1)
    return data.slice(0, bounds[-1]).to_pybytes(), bounds
