"""How much a candidate is like a term, in the manner of AutoPhrase (Shang et al. 2018).

Known phrases are the positives and all other candidates the noisy negatives of a logistic regression. Its
weights are drawn toward a prior, which is all there is where nothing is known.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import minimize
from scipy.special import expit

from hmltc.concepts.matcher import Occurrences
from hmltc.concepts.words import MAX_WORDS

# Each feature's weight before any learning: for a single word, and for a phrase.
PRIOR = {
    "bias": (0.4, -1.2),
    "concordance": (0.0, 2.5),
    "rarity": (0.0, 1.0),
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
_SHARES = [*PRIOR][[*PRIOR].index("capitalised") :]
_PRIOR_STRENGTH = 10.0
_RHETORIC = (
    r"(?i)^(proposed|novel|new|existing|previous|recent|various|different|several|important|main|extensive"
    r"|extended|experimental|preliminary|promising|significant|well|one|two|three)\b"
    r"|\b(paper|article|using|results?|work)$"
)


def phrase_features(candidates: pa.Table, parts: Occurrences, papers: int) -> np.ndarray:
    """A column for each entry of `PRIOR`. `parts` are the candidates found in each other's names."""
    count = {
        name: candidates[name].to_numpy()
        for name in ("occurrences", "papers", "prose", "title", "words", *_SHARES)
    }
    inner = parts.length < count["words"][parts.paper]
    absorbed = np.zeros(len(candidates))
    np.maximum.at(absorbed, parts.concept[inner], count["occurrences"][parts.paper[inner]])
    single = parts.length == 1
    content_words = np.bincount(parts.paper[single], minlength=len(candidates))
    rarity = 1 - np.log(count["papers"]) / np.log(papers + 1)
    rarities = np.bincount(parts.paper[single], rarity[parts.concept[single]], len(candidates))
    features = {
        "bias": np.ones(len(candidates)),
        "concordance": _concordance(count["occurrences"], count["words"], parts),
        "rarity": rarities / np.maximum(content_words, 1) * (count["words"] > 1),
        "ubiquity": np.sqrt(count["papers"] / (papers + 20)),
        "absorbed": (absorbed / count["occurrences"]) ** 2,
        "connectors": content_words < count["words"],
        "stray_symbol": _matches(candidates, r"^\d+([ -]|$)|(^| )(\d+|\pL)$|^\p{Ll}\d*( |$)"),
        "verbal_ending": _matches(candidates, r"(ly|[^e]ed)$"),
        "rhetoric": _matches(candidates, _RHETORIC),
        # What a paper is about, it says again, and says in its title.
        "repeats": _lift(np.maximum(count["prose"] - count["papers"], 0), count["papers"]),
        "title": _lift(count["title"], count["papers"]),
    } | {name: count[name] / (count["prose"] + 2) for name in _SHARES}
    return np.column_stack([features[name] for name in PRIOR])


def _matches(candidates: pa.Table, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(candidates["name"], pattern).to_numpy()


def _lift(events: np.ndarray, papers: np.ndarray) -> np.ndarray:
    """The logarithm of how much more often this happens to a candidate than to all of them."""
    return np.log((events + 1) / (papers * events.sum() / max(papers.sum(), 1) + 1))


def _concordance(occurrences: np.ndarray, words: np.ndarray, parts: Occurrences) -> np.ndarray:
    """Normalised PMI (Bouma 2009) between a phrase's two halves, at the split that explains it best."""
    total = occurrences[words == 1].sum() + occurrences.max(initial=0) + 1
    heads, tails = np.full((2, len(words), MAX_WORDS + 1), np.inf)
    for ends, at_end in (
        (heads, parts.start == 0),
        (tails, parts.start + parts.length == words[parts.paper]),
    ):
        ends[parts.paper[at_end], parts.length[at_end]] = occurrences[parts.concept[at_end]]
        # A half that ends in a stop word was not counted, and takes the count of what comes before that word.
        np.minimum.accumulate(ends, axis=1, out=ends)
    expected = occurrences.astype(float) ** 2
    for split in range(1, MAX_WORDS):
        rows = np.flatnonzero(words > split)
        product = heads[rows, split] * tails[rows, words[rows] - split]
        expected[rows] = np.maximum(expected[rows], np.nan_to_num(product, posinf=0))
    return np.where(words > 1, np.log(occurrences * total / expected) / np.log(total / occurrences), 0)


def learn_quality(features: np.ndarray, known: np.ndarray, words: np.ndarray) -> np.ndarray:
    """From 0 to 1. Single words and phrases are told by different signs, so each kind has its own weights."""
    quality = np.zeros(len(features), np.float32)
    for rows, prior in zip((words == 1, words > 1), np.array(list(PRIOR.values())).T, strict=True):
        quality[rows] = expit(features[rows] @ _fit(features[rows], known[rows], prior))
    return quality


def _fit(features: np.ndarray, known: np.ndarray, prior: np.ndarray) -> np.ndarray:
    if known.all() or not known.any():
        return prior
    # The negatives together weigh as much as the positives, so few positives leave the prior in charge.
    weight = np.where(known, 1, known.sum() / (~known).sum())

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, drift = features @ weights, weights - prior
        value = weight @ (np.logaddexp(0, logits) - known * logits) + _PRIOR_STRENGTH / 2 * drift @ drift
        return value, features.T @ (weight * (expit(logits) - known)) + _PRIOR_STRENGTH * drift

    return minimize(loss, prior, jac=True, method="L-BFGS-B").x
