"""How much a candidate is like a term, in the manner of AutoPhrase (Shang et al. 2018).

Known phrases are the positives and all other candidates the noisy negatives of a logistic regression. Its
weights are drawn toward a prior, which is all there is where nothing is known.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from hmltc.features.concepts.matcher import Occurrences
from hmltc.features.concepts.words import MAX_WORDS
from hmltc.features.logistic import fit_logistic

# Each feature's weight before any learning: for a single word, and for a phrase.
PRIOR = {
    "bias": (0.4, -1.2),
    "concordance": (0.0, 2.5),
    "word_idf": (0.0, 1.0),
    "ubiquity": (-3.0, -3.0),
    "absorbed": (-1.5, -3.0),
    "connectors": (0.0, -1.5),
    "stray_symbol": (-5.0, -3.0),
    "verbal_ending": (-1.5, -1.5),
    "rhetoric": (-4.0, -4.0),
    "repeats": (0.8, 0.7),
    "title": (0.8, 0.7),
    "capitalised": (0.7, 0.5),
    "enclosed": (0.5, 1.0),
    "plural": (0.5, 0.5),
    "opens": (0.0, 0.5),
    "closes": (0.0, 0.5),
    "cut": (-1.0, -3.0),
    "after_determiner": (0.5, 0.5),
    "after_verb_cue": (-3.0, -3.0),
    "before_noun_cue": (0.5, 1.0),
    "before_determiner": (-3.0, -3.0),
}
# The features that are simply the fraction of a candidate's occurrences in prose with that flag.
_FRACTIONS = (
    "capitalised",
    "enclosed",
    "plural",
    "opens",
    "closes",
    "cut",
    "after_determiner",
    "after_verb_cue",
    "before_noun_cue",
    "before_determiner",
)
_PRIOR_STRENGTH = 10.0
_STRAY_SYMBOL = r"^\d+([ -]|$)|(^| )(\d+|\pL)$|^\p{Ll}\d*( |$)"  # a number or a lone letter at an end
_VERBAL_ENDING = r"(ly|[^e]ed)$"
_RHETORIC = (
    r"(?i)^(proposed|novel|new|existing|previous|recent|various|different|several|important|main|extensive"
    r"|extended|experimental|preliminary|promising|significant|well|one|two|three)\b"
    r"|\b(paper|article|using|results?|work)$"
)


def phrase_features(candidates: pa.Table, parts: Occurrences, papers: int) -> np.ndarray:
    """A column for each entry of `PRIOR`. `parts` are the candidates found in each other's names."""
    counted = ("occurrences", "papers", "prose", "title", "words", *_FRACTIONS)
    count = {name: candidates[name].to_numpy() for name in counted}
    is_word = parts.length == 1
    content_words = np.bincount(parts.paper[is_word], minlength=len(candidates))
    idf = 1 - np.log(count["papers"]) / np.log(papers + 1)  # scaled to run from 0 to 1
    summed_idf = np.bincount(parts.paper[is_word], idf[parts.concept[is_word]], len(candidates))
    features = {
        "bias": np.ones(len(candidates)),
        "concordance": _concordance(count["occurrences"], count["words"], parts),
        "word_idf": summed_idf / np.maximum(content_words, 1) * (count["words"] > 1),
        "ubiquity": np.sqrt(count["papers"] / (papers + 20)),
        "absorbed": _absorbed(count["occurrences"], count["words"], parts) ** 2,
        "connectors": content_words < count["words"],
        "stray_symbol": _matches(candidates, _STRAY_SYMBOL),
        "verbal_ending": _matches(candidates, _VERBAL_ENDING),
        "rhetoric": _matches(candidates, _RHETORIC),
        # A paper tends to repeat the terms that it is about, and to have them in its title.
        "repeats": _lift(np.maximum(count["prose"] - count["papers"], 0), count["papers"]),
        "title": _lift(count["title"], count["papers"]),
    }
    for name in _FRACTIONS:
        features[name] = count[name] / (count["prose"] + 2)
    return np.column_stack([features[name] for name in PRIOR])


def _absorbed(occurrences: np.ndarray, words: np.ndarray, parts: Occurrences) -> np.ndarray:
    """The largest fraction of a candidate's occurrences that lie within any one longer candidate."""
    is_proper_part = parts.length < words[parts.paper]
    within_longer = np.zeros(len(occurrences))
    np.maximum.at(within_longer, parts.concept[is_proper_part], occurrences[parts.paper[is_proper_part]])
    return within_longer / occurrences


def _matches(candidates: pa.Table, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(candidates["name"], pattern).to_numpy()


def _lift(events: np.ndarray, papers: np.ndarray) -> np.ndarray:
    """The logarithm of how much more often this happens to a candidate than to all of them."""
    expected = papers * events.sum() / max(papers.sum(), 1)
    return np.log((events + 1) / (expected + 1))


def _concordance(occurrences: np.ndarray, words: np.ndarray, parts: Occurrences) -> np.ndarray:
    """Normalised PMI (Bouma 2009) between a phrase's two halves, at the split that explains it best."""
    total = occurrences[words == 1].sum() + occurrences.max(initial=0) + 1
    prefixes = _part_counts(occurrences, parts, parts.start == 0)
    suffixes = _part_counts(occurrences, parts, parts.start + parts.length == words[parts.paper])
    best_product = occurrences.astype(float) ** 2
    for split in range(1, MAX_WORDS):
        rows = np.flatnonzero(words > split)
        product = prefixes[rows, split] * suffixes[rows, words[rows] - split]
        best_product[rows] = np.maximum(best_product[rows], np.nan_to_num(product, posinf=0))
    pmi = np.log(occurrences * total / best_product)
    return np.where(words > 1, pmi / np.log(total / occurrences), 0)


def _part_counts(occurrences: np.ndarray, parts: Occurrences, is_chosen: np.ndarray) -> np.ndarray:
    """Candidates × lengths: how often the chosen part of that length occurs. Infinite where that is unknown."""
    counts = np.full((len(occurrences), MAX_WORDS + 1), np.inf)
    counts[parts.paper[is_chosen], parts.length[is_chosen]] = occurrences[parts.concept[is_chosen]]
    # A part that ends in a stop word was not counted, and takes the count of the part without that word.
    return np.minimum.accumulate(counts, axis=1)


def learn_quality(features: np.ndarray, known: np.ndarray, words: np.ndarray) -> np.ndarray:
    """From 0 to 1. Single words and phrases are told by different signs, so each kind has its own weights."""
    word_prior, phrase_prior = np.array(list(PRIOR.values())).T
    quality = np.zeros(len(features), np.float32)
    for rows, prior in ((words == 1, word_prior), (words > 1, phrase_prior)):
        weights = _fit_logistic(features[rows], known[rows], prior)
        quality[rows] = expit(features[rows] @ weights)
    return quality


def _fit_logistic(features: np.ndarray, known: np.ndarray, prior: np.ndarray) -> np.ndarray:
    if known.all() or not known.any():
        return prior
    # The negatives together weigh as much as the positives, so with few positives the prior dominates.
    sample_weight = np.where(known, 1, known.sum() / (~known).sum())
    return fit_logistic(features, known, prior, _PRIOR_STRENGTH, sample_weight)
