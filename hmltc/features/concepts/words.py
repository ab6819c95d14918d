"""Texts as words in their surroundings, and the runs of words that could be a concept.

Unlike `hmltc.data.text.tokens`, this keeps the case and the punctuation, which tell a phrase from an accident.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import Papers
from hmltc.data.text.buffers import TextBuffers
from hmltc.data.text.keys import MULTIPLIER, word_keys
from hmltc.data.text.stopwords import is_stop_word
from hmltc.data.text.tokens import (
    UNSPACED,
    fold_plurals,
    marks_and_punctuation,
    rewrite_non_ascii,
    separate_unspaced,
    split_words,
)
from hmltc.features.concepts import kernels
from hmltc.features.key_index import KeyIndex
from hmltc.features.terms import is_first_in_run

CONCEPT_TOKENISER = 1  # Mined concepts name no version, so they keep the first.
MAX_WORDS = 6
CONNECTORS = "of the and in on to s"  # the stop words that a phrase may hold

# The parts of a paper, as `Words.part` holds them
TITLE = 0
KEYWORD = 1
ABSTRACT = 2

_TO_ASCII = {
    r"[\x{2010}-\x{2013}]": "-",
    r"\x{2019}": "'",
    r"[\x{201c}\x{201d}\x{ab}\x{bb}]": '"',
}
_CUT = "\x01"  # stands for a moment between the words of a script that has no spaces
_IRREGULAR_PLURALS = {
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
    """Runs of words in reading order, each with a key that ignores case, hyphens and plurals."""

    first: np.ndarray  # the index of its first word in `Words`
    length: np.ndarray  # in words
    key: np.ndarray

    @cached_property
    def last(self) -> np.ndarray:
        return self.first + self.length - 1

    def take(self, rows: np.ndarray) -> "Spans":
        return Spans(self.first.take(rows), self.length.take(rows), self.key.take(rows))

    def among(self, keys: KeyIndex) -> tuple["Spans", np.ndarray]:
        """The spans that have one of these keys, and the index of each one's key."""
        indices = keys.find(self.key)
        found = np.flatnonzero(indices >= 0)
        return self.take(found), indices[found]


@dataclass(frozen=True)
class Words:
    """The words of a batch, in reading order. All the arrays but `data` and `distinct` have an entry per word."""

    data: np.ndarray  # the bytes of the texts, with line breaks around each
    distinct: pa.Array  # as written
    code: np.ndarray  # the index in `distinct`
    begin: np.ndarray  # the index in `data`
    end: np.ndarray
    paper: np.ndarray
    part: np.ndarray  # TITLE, KEYWORD or ABSTRACT

    @classmethod
    def of(cls, papers: Papers, tokeniser: int = CONCEPT_TOKENISER) -> "Words":
        """Each paper is read as its title, its keywords and then its abstract, or else the start of its body."""
        papers = papers.with_lead_as_abstract()
        rows = np.arange(len(papers))
        keywords = papers.keywords
        keyword_rows = np.repeat(rows, pc.list_value_length(keywords).to_numpy())
        paper = np.concatenate([rows, keyword_rows, rows])
        part = np.repeat([TITLE, KEYWORD, ABSTRACT], [len(rows), len(keyword_rows), len(rows)])
        order = np.argsort(paper, kind="stable")
        texts = pa.concat_arrays([papers.titles, keywords.flatten(), papers.abstracts]).take(order)
        return cls._split(texts, paper[order], part[order], tokeniser)

    @classmethod
    def of_texts(cls, texts: pa.Array, tokeniser: int = CONCEPT_TOKENISER) -> "Words":
        return cls._split(texts, np.arange(len(texts)), np.full(len(texts), ABSTRACT), tokeniser)

    @classmethod
    def _split(cls, texts: pa.Array, paper: np.ndarray, part: np.ndarray, tokeniser: int) -> "Words":
        buffers = rewrite_non_ascii(_with_line_breaks(texts), partial(_mark_boundaries, tokeniser=tokeniser))
        tokens = split_words(buffers, tokeniser, keep_case=True)
        data = buffers.data
        edges = tokens.edges
        if tokeniser > 1 and len(cuts := np.flatnonzero(data == ord(_CUT))):
            data = np.delete(data, cuts)
            edges = edges - np.searchsorted(cuts, edges)
        words_per_text = np.diff(tokens.offsets)
        return cls(
            data=data,
            distinct=tokens.words,
            code=tokens.codes,
            begin=edges[:, 0].copy(),
            end=edges[:, 1].copy(),
            paper=np.repeat(paper.astype(np.int32), words_per_text),
            part=np.repeat(part.astype(np.int8), words_per_text),
        )

    def __len__(self) -> int:
        return len(self.code)

    def matching(self, pattern: str) -> np.ndarray:
        """Which words match this regular expression, as they are written."""
        return self._per_word(pc.match_substring_regex(self.distinct, pattern))

    def one_of(self, listed: str) -> np.ndarray:
        """Which words, in any case, are among these, which stand with spaces between them."""
        wanted = pa.array(listed.split(), self.distinct.type)
        return self._per_word(pc.is_in(self._lower_case, value_set=wanted))

    @cached_property
    def _lower_case(self) -> pa.Array:
        return pc.utf8_lower(self.distinct)

    def _per_word(self, marks: pa.BooleanArray) -> np.ndarray:
        return marks.to_numpy(zero_copy_only=False).take(self.code)

    def after(self, characters: bytes) -> np.ndarray:
        """Which words come directly after one of these characters."""
        return _is_among(self._byte_before, characters)

    def before(self, characters: bytes) -> np.ndarray:
        """Which words come directly before one of these characters."""
        return _is_among(self._byte_after, characters)

    @cached_property
    def _byte_before(self) -> np.ndarray:
        return self.data.take(self.begin - 1)

    @cached_property
    def _byte_after(self) -> np.ndarray:
        return self.data.take(self.end)

    def is_unspaced(self) -> np.ndarray:
        """Which words are of a script that is written without spaces, such as Chinese."""
        return self.matching(UNSPACED)

    def is_content(self) -> np.ndarray:
        """Neither a stop word, nor part of "et al.", nor a TeX command."""
        return self._is_content

    @cached_property
    def _is_content(self) -> np.ndarray:
        stop = self._per_word(is_stop_word(self._lower_case))
        return ~(stop | self.matching("^(et|al)$") | self.after(b"\\"))

    def joined(self) -> np.ndarray:
        """Whether nothing, or only a space, a hyphen or an apostrophe, lies between each word and the next."""
        gap = self._gap_sizes
        by_one_character = (gap == 1) & self.before(b" -'")
        by_two_hyphens = (gap == 2) & self.before(b"-") & np.roll(self.after(b"-"), -1)  # TeX's en dash
        return (gap == 0) | by_one_character | by_two_hyphens

    @cached_property
    def _gap_sizes(self) -> np.ndarray:
        return np.append(self.begin[1:], 0)[: len(self)] - self.end

    def spans(self) -> Spans:
        """Every run of up to `MAX_WORDS` words that crosses no punctuation and has a content word at each end."""
        token_keys = word_keys(_base_forms(self.distinct)).take(self.code)
        room = MAX_WORDS * np.count_nonzero(self.is_content()) + 1
        firsts = np.empty(room, np.int32)
        lengths = np.empty(room, np.int8)
        keys = np.empty(room, np.uint64)
        count = kernels.list_spans(
            token_keys, self.is_content(), self.joined(), MAX_WORDS, MULTIPLIER, firsts, lengths, keys
        )
        return Spans(firsts[:count], lengths[:count], keys[:count].view(np.int64))

    def is_keyword(self, spans: Spans) -> np.ndarray:
        """Whether each span is a whole keyword. Each text has a line break on either side."""
        begins_keyword = (self.part == KEYWORD) & self.after(b"\n")
        if not begins_keyword.any():
            return np.zeros(len(spans.first), bool)
        return begins_keyword.take(spans.first) & self.before(b"\n").take(spans.last)

    def is_first_in_paper(self, spans: Spans) -> np.ndarray:
        """Marks the first occurrence of each phrase in each paper."""
        first_words = np.flatnonzero(np.diff(self.paper, prepend=-1, append=-1)).astype(np.int32)
        return is_first_in_run(spans.key, np.searchsorted(spans.first, first_words))

    def spelling_keys(self, spans: Spans) -> np.ndarray:
        """A key for each span that is the same only where `spelling` is."""
        gaps = self._byte_after + (self._gap_sizes << 8)  # A gap within a span is one character, repeated.
        keys = np.empty(len(spans.first), np.uint64)
        written_keys = word_keys(self.distinct)
        kernels.spelling_keys(self.code, written_keys, gaps, spans.first, spans.length, MULTIPLIER, keys)
        return keys

    def spelling(self, spans: Spans) -> pa.StringArray:
        """Each span as it is written."""
        begin = self.begin.take(spans.first)
        sizes = self.end.take(spans.last) - begin
        offsets = np.append(0, sizes.cumsum())
        byte_indices = np.repeat(begin - offsets[:-1], sizes) + np.arange(offsets[-1])
        return TextBuffers(self.data.take(byte_indices), offsets).to_arrow().cast(pa.string())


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
    """In lower case and in the singular. An acronym loses its plural first, while its case still shows it."""
    words = pc.replace_substring_regex(words, r"^([A-Z]{2,})s$", r"\1")
    non_ascii = pc.invert(pc.string_is_ascii(words))
    words = pc.replace_with_mask(words, non_ascii, pc.utf8_normalize(words.filter(non_ascii), "NFKC"))
    words = pc.utf8_lower(words)
    plurals = pa.array(_IRREGULAR_PLURALS.keys(), words.type)
    singulars = pa.array(_IRREGULAR_PLURALS.values(), words.type)
    irregular = singulars.take(pc.index_in(words, value_set=plurals))
    return pc.coalesce(irregular, fold_plurals(words))


def _is_among(found: np.ndarray, characters: bytes) -> np.ndarray:
    return np.logical_or.reduce([found == character for character in characters])


def _with_line_breaks(texts: pa.Array) -> TextBuffers:
    """The texts with a line break on either side of each."""
    texts = texts.cast(pa.large_string()).fill_null("")
    empty = pa.scalar("", texts.type)
    return TextBuffers.of(pc.binary_join_element_wise(empty, texts, empty, pa.scalar("\n", texts.type)))


def _mark_boundaries(words: pa.Array, tokeniser: int) -> pa.Array:
    """Only ASCII parts words. Each other mark of punctuation becomes one such character, so positions stay."""
    _, punctuation = marks_and_punctuation(words)
    for pattern, replacement in (_TO_ASCII | {punctuation: ";"}).items():
        words = pc.replace_substring_regex(words, pattern, replacement)
    return words if tokeniser == 1 else separate_unspaced(words, _CUT)
