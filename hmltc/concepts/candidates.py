"""What one batch of papers says about candidate phrases. The Spark job adds the batches up."""

import numpy as np
import pyarrow as pa

from hmltc.concepts.words import ABSTRACT, KEYWORD, TITLE, Spans, Words
from hmltc.papers import Papers

_CONNECTORS = "of the and in on to s"
_DETERMINERS = "a an the our their its these this such each any some several"
_BEFORE_VERBS = (
    "we to can may will could should must not also which that it they is are be been was were very more"
)
_AFTER_NOUNS = "of is are was were has have can which and in for with"

# Counts of occurrences. Those from `prose` on leave keywords out: they are the labels that quality learns.
EVIDENCE = (
    *("occurrences", "papers", "keyword", "prose", "title", "capitalised", "enclosed", "plural"),
    *("opens", "closes", "cut", "after_determiner", "after_verb_cue", "before_noun_cue", "before_determiner"),
)
COUNTS_SCHEMA = pa.schema([("key", pa.int64()), ("papers", pa.int64())])
EVIDENCE_KEYS = pa.schema([("candidate", pa.int32()), ("name", pa.string()), ("acronym", pa.string())])
EVIDENCE_SCHEMA = pa.schema([*EVIDENCE_KEYS, *((name, pa.int64()) for name in EVIDENCE)])


def count_phrases(papers: Papers) -> pa.Table:
    """The papers per phrase, for keywords and for n-grams with no stop word but a few connectors inside."""
    words = Words.of(papers)
    spans = words.spans()
    stop, connector = ~words.is_content(), words.one_of(_CONNECTORS)
    # One other stop word counts for more than the two connectors that are allowed.
    cost = np.cumsum(stop * np.where(connector, 1, 3), dtype=np.int32)
    fluent = cost.take(spans.last) - cost.take(spans.first) <= 2
    spans = spans.take(np.flatnonzero(fluent | _is_keyword(words, spans)))
    once = _first_in_paper(spans.key, words.paper.take(spans.first))
    return pa.table(list(np.unique(spans.key[once], return_counts=True)), schema=COUNTS_SCHEMA)


def gather_evidence(papers: Papers, candidates: np.ndarray) -> pa.Table:
    """The counts of `EVIDENCE` for each spelling of the candidates that have these keys."""
    words = Words.of(papers)
    spans, candidate = words.spans().among(candidates)
    prose = words.part.take(spans.first) != KEYWORD
    marks = {
        "occurrences": np.ones(len(candidate), bool),
        "papers": _first_in_paper(spans.key, words.paper.take(spans.first)),
        "keyword": _is_keyword(words, spans),
        "prose": prose,
    } | {name: mark & prose for name, mark in (_looks(words, spans) | _surroundings(words, spans)).items()}
    keys = {"candidate": candidate, "name": words.spelling(spans), "acronym": _acronyms(words, spans)}
    rows = pa.table(keys | {name: mark.view(np.uint8) for name, mark in marks.items()})
    sums = rows.group_by(list(keys), use_threads=False).aggregate([(name, "sum") for name in EVIDENCE])
    return sums.rename_columns([*keys, *EVIDENCE]).cast(EVIDENCE_SCHEMA)


def _first_in_paper(key: np.ndarray, paper: np.ndarray) -> np.ndarray:
    first = np.zeros(len(key), bool)
    first[np.unique(key ^ paper, return_index=True)[1]] = True
    return first


def _is_keyword(words: Words, spans: Spans) -> np.ndarray:
    return ((words.part == KEYWORD) & words.after(b"\n")).take(spans.first) & words.before(b"\n").take(
        spans.last
    )


def _looks(words: Words, spans: Spans) -> dict[str, np.ndarray]:
    mid_sentence = np.roll(words.joined() | words.before(b","), 1) | words.after(b"(")
    capitalised = words.matching(r"^\p{Lu}") & mid_sentence & (words.part == ABSTRACT)
    return {
        "title": (words.part == TITLE).take(spans.first),
        "capitalised": capitalised.take(spans.first),
        "enclosed": words.after(b'("`{').take(spans.first) & words.before(b")\"'}").take(spans.last),
        "plural": words.matching("[^su]s$").take(spans.last),
    }


def _surroundings(words: Words, spans: Spans) -> dict[str, np.ndarray]:
    """The function words around a phrase stand in for a part-of-speech tagger."""
    joined, content, determiner = words.joined(), words.is_content(), words.one_of(_DETERMINERS)
    hyphen = joined & words.before(b"-")

    def follows(marked: np.ndarray) -> np.ndarray:
        return np.roll(marked & joined, 1).take(spans.first)

    def precedes(marked: np.ndarray) -> np.ndarray:
        return (np.roll(marked, -1) & joined).take(spans.last)

    return {
        "opens": ~follows(content),
        "closes": ~precedes(content),
        "cut": follows(hyphen) | hyphen.take(spans.last),
        "after_determiner": follows(determiner | words.one_of("of")),
        "after_verb_cue": follows(words.one_of(_BEFORE_VERBS)),
        "before_noun_cue": precedes(words.one_of(_AFTER_NOUNS)) | ~joined.take(spans.last),
        "before_determiner": precedes(determiner | words.one_of("that how")),
    }


def _acronyms(words: Words, spans: Spans) -> pa.StringArray:
    """For "support vector machines (SVMs)", SVM. Empty where no acronym of the span's initials follows it."""
    short = words.matching(r"^[A-Z][A-Za-z]{0,4}[A-Z]s?$") & words.after(b"(") & words.before(b"),;")
    defines = np.roll(short, -1) & words.before(b" (")
    asked = defines.take(spans.last) & (spans.length > 1)
    phrases = words.spelling(spans.take(asked)).to_pylist()
    written = words.distinct.take(words.code.take(spans.last[asked] + 1, mode="wrap")).to_pylist()
    found = [
        _abbreviation(phrase, word.removesuffix("s")) for phrase, word in zip(phrases, written, strict=True)
    ]
    return pa.array(["", *found], pa.string()).take(np.cumsum(asked) * asked)


def _abbreviation(phrase: str, acronym: str) -> str:
    parts = phrase.lower().replace("-", " ").split()
    telling = [part for part in parts if part not in _CONNECTORS.split()]
    initials = ("".join(part[0] for part in chosen) for chosen in (parts, telling))
    return acronym if acronym.lower() in initials else ""
