"""From the statistics of a whole corpus to the concepts worth keeping."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.concepts.matcher import Matcher, Occurrences
from hmltc.features.concepts.quality import learn_quality, phrase_features
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.features.concepts.statistics import STATISTICS
from hmltc.features.concepts.words import Words, name_keys

_TAXONOMY_SUPPORT = 3  # A phrase of the taxonomy never needs more papers than this.
_MIN_KEYWORD_FRACTION = 0.02


@dataclass(frozen=True)
class TaxonomyPhrases:
    """The keys of the phrases in a taxonomy's names and descriptions."""

    names: np.ndarray  # whole names, and their parts between punctuation and stop words
    words: np.ndarray  # the content words of the names
    described: np.ndarray  # the phrases that stand between punctuation and stop words in descriptions

    @classmethod
    def of(cls, taxonomy: Taxonomy) -> "TaxonomyPhrases":
        names = pa.array(
            [name for topic in taxonomy for name in (topic.name, *topic.other_names)], pa.string()
        )
        descriptions = pa.array([topic.description for topic in taxonomy], pa.string())
        name_phrases = np.union1d(name_keys(names), _chunks(names))
        spans = Words.of_texts(names).spans()
        return cls(
            names=name_phrases[name_phrases != 0],
            words=np.unique(spans.key[spans.length == 1]),
            described=_chunks(descriptions, min_words=2),
        )

    @property
    def wanted(self) -> np.ndarray:
        """What becomes a concept whatever its quality, since topics are found through it."""
        return np.union1d(self.names, self.words)


def _chunks(texts: pa.Array, min_words: int = 1) -> np.ndarray:
    """The keys of the maximal runs of content words."""
    words = Words.of_texts(texts)
    spans = words.spans()
    is_content = words.is_content()
    stop_words_so_far = np.cumsum(~is_content)
    has_no_stop_word = stop_words_so_far.take(spans.last) == stop_words_so_far.take(spans.first)
    continues_right = is_content & words.joined() & np.roll(is_content, -1)
    continues_left = np.roll(continues_right, 1)
    is_maximal = ~continues_left.take(spans.first) & ~continues_right.take(spans.last)
    return np.unique(spans.key[has_no_stop_word & is_maximal & (spans.length >= min_words)])


def choose_concepts(
    statistics: pa.Table, phrases: TaxonomyPhrases, papers: int, settings: ConceptSettings
) -> pa.Table:
    """A row for each concept, the best first: those of high quality that many papers have."""
    candidates = _rate(_merge_spellings(statistics), phrases, papers)
    keys = name_keys(candidates["name"].combine_chunks())
    frequency = candidates["papers"].to_numpy()
    quality = candidates["quality"].to_numpy()
    support = settings.support(papers)
    is_wanted = np.isin(keys, phrases.wanted) & (frequency >= min(support, _TAXONOMY_SUPPORT))
    is_good = (frequency >= support) & (candidates["known"].to_numpy() | (quality >= settings.min_quality))

    merit = quality**2 * np.log1p(frequency)
    order = np.lexsort((keys, -merit))
    order = order[(is_wanted | is_good)[order]]
    # The taxonomy's phrases all stay. The best of the others fill the room that is left.
    room = settings.max_concepts - is_wanted.sum()
    has_room = np.cumsum(~is_wanted[order]) <= room
    return candidates.take(order[is_wanted[order] | has_room])


def _rate(candidates: pa.Table, phrases: TaxonomyPhrases, papers: int) -> pa.Table:
    """The columns that are stored for a concept, for every candidate."""
    names = candidates["name"].combine_chunks()
    keys = name_keys(names)
    parts = Matcher(names).match_texts(names)
    words = np.bincount(Words.of_texts(names).paper, minlength=len(names)).astype(np.int32)
    candidates = candidates.append_column("words", pa.array(words))
    known = _known(candidates, np.isin(keys, phrases.names))
    is_positive = known | np.isin(keys, phrases.described) | _is_head_word(parts, known, words)
    quality = learn_quality(phrase_features(candidates, parts, papers), is_positive, words)
    idf = np.log((papers + 1) / candidates["papers"].to_numpy()).astype(np.float32)
    columns = {name: candidates[name] for name in ("name", "acronym", "words", "papers", "occurrences")}
    return pa.table(columns | {"idf": idf, "quality": quality, "known": known})


def _merge_spellings(statistics: pa.Table) -> pa.Table:
    """A row per candidate, with its commonest spelling and acronym."""
    sums = statistics.group_by("candidate").aggregate([(name, "sum") for name in STATISTICS])
    sums = sums.sort_by("candidate")
    with_acronym = statistics.filter(pc.field("acronym") != "")
    spellings = {
        "name": _commonest(statistics, "name", sums["candidate"]),
        "acronym": _commonest(with_acronym, "acronym", sums["candidate"]),
    }
    return pa.table(spellings | {name: sums[f"{name}_sum"] for name in STATISTICS})


def _commonest(statistics: pa.Table, column: str, candidates: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each candidate's commonest value of a column, or null. In a tie, lower case wins."""
    uses = statistics.group_by(["candidate", column]).aggregate([("occurrences", "sum")])
    uses = uses.sort_by([("occurrences_sum", "descending"), (column, "descending")])
    first_rows = pc.index_in(candidates, value_set=uses["candidate"].combine_chunks())
    return uses[column].take(first_rows)


def _known(candidates: pa.Table, is_topic: np.ndarray) -> np.ndarray:
    """Topics' names, acronyms' expansions, and keywords, unless one odd author made a common word a keyword."""
    is_keyword = candidates["keyword"].to_numpy() > _MIN_KEYWORD_FRACTION * candidates["papers"].to_numpy()
    has_acronym = candidates["acronym"].is_valid().to_numpy()
    return is_topic | is_keyword | has_acronym


def _is_head_word(parts: Occurrences, known: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Whether each candidate is the last word of a known phrase, and so a noun."""
    is_last_of_known = known[parts.paper] & (parts.start == words[parts.paper] - 1)
    return np.bincount(parts.concept[is_last_of_known], minlength=len(words)) > 0
