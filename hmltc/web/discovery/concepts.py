"""The concepts of a sample of papers, mined in this process by the rules of `hmltc concepts`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.concepts.candidates import phrase_keys
from hmltc.features.concepts.matcher import Matcher
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.features.concepts.statistics import phrase_statistics
from hmltc.features.concepts.vocabulary import TaxonomyPhrases, choose_concepts
from hmltc.features.key_index import KeyIndex

_BATCH_PAPERS = 2048
_MANY_PAPERS = 2000
_MOST_CONCEPTS = 20_000
_NO_KEYS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class ConceptIncidence:
    names: pa.StringArray
    matrix: sparse.csr_array  # papers × concepts, with a 1 where the paper has the concept

    @classmethod
    def mine(cls, papers: Papers) -> Self:
        min_papers = 5 if len(papers) >= _MANY_PAPERS else 3
        settings = ConceptSettings(min_papers=min_papers, max_concepts=_MOST_CONCEPTS)
        batches = list(papers.batches(_BATCH_PAPERS))
        keys = _frequent_phrases(batches, min_papers, settings.max_candidates)
        if not len(keys):
            return cls(pa.array([], pa.string()), sparse.csr_array((len(papers), 0), dtype=np.float32))
        statistics = pa.concat_tables(phrase_statistics(batches, KeyIndex(keys)))
        # The taxonomy's own phrases get no head start, since what it lacks is what is sought.
        no_phrases = TaxonomyPhrases(_NO_KEYS, _NO_KEYS, _NO_KEYS)
        names = choose_concepts(statistics, no_phrases, len(papers), settings)["name"].combine_chunks()
        matcher = Matcher(names)
        return cls(names, sparse.vstack([matcher.counts(batch) for batch in batches], format="csr").sign())


def _frequent_phrases(batches: list[Papers], min_papers: int, limit: int) -> np.ndarray:
    keys, totals = np.unique(np.concatenate([phrase_keys(batch) for batch in batches]), return_counts=True)
    commonest = np.argsort(-totals, kind="stable")[:limit]
    return keys[commonest[totals[commonest] >= min_papers]]
