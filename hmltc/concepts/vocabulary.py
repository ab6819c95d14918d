"""From the evidence of a whole corpus to the concepts worth keeping."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.concepts.candidates import EVIDENCE
from hmltc.concepts.matcher import Matcher, Occurrences
from hmltc.concepts.quality import learn_quality, phrase_features
from hmltc.concepts.settings import ConceptSettings
from hmltc.concepts.words import Words, name_keys
from hmltc.taxonomy import Taxonomy

_SEED_SUPPORT = 3
_KEYWORD_SHARE = 0.02


@dataclass(frozen=True)
class Seeds:
    """The keys of what a taxonomy says."""

    names: np.ndarray  # whole names, and their parts between punctuation and stop words
    words: np.ndarray  # the content words of the names
    described: np.ndarray  # the phrases that stand between punctuation and stop words in descriptions

    @classmethod
    def of(cls, taxonomy: Taxonomy) -> "Seeds":
        names = pa.array([name for t in taxonomy for name in (t.name, *t.other_names)], pa.string())
        spans = Words.of_texts(names).spans()
        descriptions = pa.array([topic.description for topic in taxonomy], pa.string())
        whole = np.union1d(name_keys(names), _chunks(names))
        return cls(whole[whole != 0], np.unique(spans.key[spans.length == 1]), _chunks(descriptions, 2))

    @property
    def wanted(self) -> np.ndarray:
        """What becomes a concept whatever its quality, since topics are found through it."""
        return np.union1d(self.names, self.words)


def _chunks(texts: pa.Array, min_words: int = 1) -> np.ndarray:
    words = Words.of_texts(texts)
    content, spans = words.is_content(), words.spans()
    tied = content & words.joined() & np.roll(content, -1)
    unbroken = np.cumsum(~content).take(spans.last) == np.cumsum(~content).take(spans.first)
    whole = ~np.roll(tied, 1).take(spans.first) & ~tied.take(spans.last)
    return np.unique(spans.key[unbroken & whole & (spans.length >= min_words)])


def choose_concepts(evidence: pa.Table, seeds: Seeds, papers: int, settings: ConceptSettings) -> pa.Table:
    """A row for each concept, the best first: those of high quality that many papers have."""
    candidates = _merge_spellings(evidence)
    names = candidates["name"].combine_chunks()
    keys, parts = name_keys(names), Matcher(names).match_texts(names)
    words = np.bincount(Words.of_texts(names).paper, minlength=len(names)).astype(np.int32)
    candidates = candidates.append_column("words", pa.array(words))
    known = _known(candidates, np.isin(keys, seeds.names))
    positive = known | np.isin(keys, seeds.described) | _heads(parts, known, words)
    quality = learn_quality(phrase_features(candidates, parts, papers), positive, words)
    having, support = candidates["papers"].to_numpy(), settings.support(papers)
    wanted = np.isin(keys, seeds.wanted) & (having >= min(support, _SEED_SUPPORT))
    good = (having >= support) & (known | (quality >= settings.min_quality))
    merit = quality**2 * np.log1p(having)
    order = np.lexsort((keys, -merit))
    order = order[(wanted | good)[order]]
    order = order[wanted[order] | (np.cumsum(~wanted[order]) <= settings.max_concepts - wanted.sum())]
    idf = np.log((papers + 1) / having).astype(np.float32)
    columns = {name: candidates[name] for name in ("name", "acronym", "words", "papers", "occurrences")}
    return pa.table(columns | {"idf": idf, "quality": quality, "known": known}).take(order)


def _merge_spellings(evidence: pa.Table) -> pa.Table:
    """A row per candidate, with its commonest spelling and acronym."""
    sums = evidence.group_by("candidate").aggregate([(name, "sum") for name in EVIDENCE]).sort_by("candidate")
    columns = {name: sums[f"{name}_sum"] for name in EVIDENCE}
    spelt = {"name": evidence, "acronym": evidence.filter(pc.field("acronym") != "")}
    return pa.table(
        {name: _commonest(rows, name, sums["candidate"]) for name, rows in spelt.items()} | columns
    )


def _commonest(evidence: pa.Table, column: str, candidates: pa.ChunkedArray) -> pa.ChunkedArray:
    uses = evidence.group_by(["candidate", column]).aggregate([("occurrences", "sum")])
    # In a tie, small letters win.
    uses = uses.sort_by([("occurrences_sum", "descending"), (column, "descending")])
    return uses[column].take(pc.index_in(candidates, value_set=uses["candidate"].combine_chunks()))


def _known(candidates: pa.Table, is_topic: np.ndarray) -> np.ndarray:
    """Topics' names, acronyms' expansions, and keywords, unless one odd author made a common word a keyword."""
    keyword = candidates["keyword"].to_numpy() > _KEYWORD_SHARE * candidates["papers"].to_numpy()
    return is_topic | keyword | candidates["acronym"].is_valid().to_numpy()


def _heads(parts: Occurrences, known: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The last words of known phrases, which are nouns."""
    last = known[parts.paper] & (parts.start == words[parts.paper] - 1)
    return np.bincount(parts.concept[last], minlength=len(words)) > 0
