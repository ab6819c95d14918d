"""What papers say about each spelling of the candidate phrases. The Spark job adds the tasks' counts up."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.data.text.keys import extend_keys, word_keys
from hmltc.features.concepts import kernels
from hmltc.features.concepts.words import ABSTRACT, CONNECTORS, KEYWORD, TITLE, Spans, Words
from hmltc.features.key_index import KeyIndex

_DETERMINERS = "a an the our their its these this such each any some several"
_BEFORE_VERBS = (
    "we to can may will could should must not also which that it they is are be been was were very more"
)
_AFTER_NOUNS = "of is are was were has have can which and in for with"
_MAX_HELD_SPELLINGS = 1_000_000

# What is counted for each spelling of a candidate.
STATISTICS = (
    "occurrences",
    "papers",
    "keyword",  # as a whole keyword
    # The rest leave keywords out, since those are the labels from which quality is learned.
    "prose",
    "title",
    "capitalised",  # in the middle of a sentence
    "enclosed",  # in brackets or quotation marks
    "plural",
    "opens",  # with no content word joined before it
    "closes",  # or after it
    "cut",  # with a hyphen before or after it
    "after_determiner",
    "after_verb_cue",
    "before_noun_cue",
    "before_determiner",
)
STATISTICS_KEYS = pa.schema([("candidate", pa.int32()), ("name", pa.string()), ("acronym", pa.string())])
STATISTICS_SCHEMA = pa.schema([*STATISTICS_KEYS, *((name, pa.int64()) for name in STATISTICS)])


def phrase_statistics(batches: Iterable[Papers], candidates: KeyIndex) -> Iterator[pa.Table]:
    """The counts of `STATISTICS` for each spelling of the candidates. A spelling may be in several tables."""
    tally = _Tally()
    for papers in batches:
        tally.add(Words.of(papers), candidates)
        if len(tally) > _MAX_HELD_SPELLINGS:
            yield tally.table()
            tally = _Tally()
    yield tally.table()


class _Tally:
    """A row of counts for each spelling, with its acronym, that has been met."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.uint64)
        self._spellings = [STATISTICS_KEYS.empty_table()]
        self._counts = np.zeros((0, len(STATISTICS)), np.int32)

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, words: Words, candidates: KeyIndex) -> None:
        spans, candidate = words.spans().among(candidates)
        defining, acronyms = _acronyms(words, spans)
        keys = words.spelling_keys(spans)
        keys[defining] = extend_keys(keys[defining], word_keys(acronyms))

        rows = KeyIndex(self._keys).find(keys)
        unknown = np.flatnonzero(rows < 0)
        new_keys, firsts, numbers = np.unique(keys[unknown], return_index=True, return_inverse=True)
        rows[unknown] = len(self) + numbers
        new = unknown[firsts]
        acronym_number = np.zeros(len(keys), np.int32)  # 0 is the empty text.
        acronym_number[defining] = np.arange(1, len(defining) + 1)
        new_acronyms = pa.concat_arrays([pa.array([""]), acronyms]).take(acronym_number[new])
        columns = [candidate[new], words.spelling(spans.take(new)), new_acronyms]
        self._spellings.append(pa.table(columns, schema=STATISTICS_KEYS))
        self._keys = np.append(self._keys, new_keys)
        self._counts = np.pad(self._counts, ((0, len(new)), (0, 0)))
        kernels.count_bits(rows, _flags(words, spans), self._counts)

    def table(self) -> pa.Table:
        spellings = pa.concat_tables(self._spellings).combine_chunks()
        return pa.table([*spellings.columns, *self._counts.T.astype(np.int64)], schema=STATISTICS_SCHEMA)


def _bits(flags: Mapping[str, np.ndarray]) -> np.ndarray:
    """The flags as one number for each entry, with a bit for each of `STATISTICS`."""
    shifted = (flag.astype(np.uint16) << np.uint16(STATISTICS.index(name)) for name, flag in flags.items())
    return np.bitwise_or.reduce(list(shifted))


def _flags(words: Words, spans: Spans) -> np.ndarray:
    """Which of `STATISTICS` each span counts for. The function words around it stand in for a tagger."""
    joined = words.joined()
    determiner = words.one_of(_DETERMINERS)
    hyphen = joined & words.before(b"-")
    mid_sentence = np.roll(joined | words.before(b","), 1) | words.after(b"(")
    in_prose = words.part != KEYWORD

    def follows(marked: np.ndarray) -> np.ndarray:
        return np.roll(marked & joined, 1)

    def precedes(marked: np.ndarray) -> np.ndarray:
        return np.roll(marked, -1) & joined

    by_first_word = {
        "prose": in_prose,
        "title": words.part == TITLE,
        "capitalised": words.matching(r"^\p{Lu}") & mid_sentence & (words.part == ABSTRACT),
        "opens": ~follows(words.is_content()),
        "cut": follows(hyphen),
        "after_determiner": follows(determiner | words.one_of("of")),
        "after_verb_cue": follows(words.one_of(_BEFORE_VERBS)),
    }
    by_last_word = {
        "plural": words.matching("[^su]s$"),
        "closes": ~precedes(words.is_content()),
        "cut": hyphen,
        "before_noun_cue": precedes(words.one_of(_AFTER_NOUNS)) | ~joined,
        "before_determiner": precedes(determiner | words.one_of("that how")),
    }
    by_whole_span = {
        "occurrences": np.ones(len(spans.first), bool),
        "papers": words.is_first_in_paper(spans),
        "keyword": words.is_keyword(spans),
        "enclosed": (words.after(b'("`{') & in_prose).take(spans.first)
        & words.before(b")\"'}").take(spans.last),
    }
    of_first = (_bits(by_first_word) * in_prose).take(spans.first)
    of_last = (_bits(by_last_word) * in_prose).take(spans.last)
    return of_first | of_last | _bits(by_whole_span)


def _acronyms(words: Words, spans: Spans) -> tuple[np.ndarray, pa.StringArray]:
    """The spans that an acronym of their initials follows, and those: for "support vector machines (SVMs)", SVM."""
    is_acronym = words.matching(r"^[A-Z][A-Za-z]{0,4}[A-Z]s?$") & words.after(b"(") & words.before(b"),;")
    precedes_acronym = np.roll(is_acronym, -1) & words.before(b" (")
    may_define = np.flatnonzero(precedes_acronym.take(spans.last) & (spans.length > 1))
    phrases = words.spelling(spans.take(may_define)).to_pylist()
    next_words = words.code.take(spans.last[may_define] + 1, mode="wrap")
    acronyms = [word.removesuffix("s") for word in words.distinct.take(next_words).to_pylist()]
    confirmed = np.array(list(map(_abbreviates, acronyms, phrases)), bool)
    return may_define[confirmed], pa.array(acronyms, pa.string()).filter(confirmed)


def _abbreviates(acronym: str, phrase: str) -> bool:
    """Whether these are the phrase's initials, with or without those of its connectors."""
    words = phrase.lower().replace("-", " ").split()
    all_initials = "".join(word[0] for word in words)
    content_initials = "".join(word[0] for word in words if word not in CONNECTORS.split())
    return acronym.lower() in (all_initials, content_initials)
