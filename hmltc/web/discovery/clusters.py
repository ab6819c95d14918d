"""From a sample's concepts to clusters of those that the model lacks, each with its papers.

A concept is lacking if the model is unsure of the papers that have it, or if its training papers had it far
less often. The constants were chosen on arXiv, with other categories hidden than those of the benchmark.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.utils.extmath import randomized_svd

from hmltc.data.text.tokens import content_keys
from hmltc.features.weighting import l2_normalise
from hmltc.scoring.drift.lexicon import Lexicon
from hmltc.web.discovery.concepts import ConceptIncidence

_MIN_DOUBT = 0.22
_MIN_DOUBT_Z = 3
_MIN_NOVELTY = 0.5
_MIN_NOVELTY_Z = 4
_MAX_PAPER_FRACTION = 0.3  # A concept that more papers have is the collection's subject, not a theme in it.
_MOST_CLUSTERED = 4000
_DIMENSIONS = 200
_PAPERS_PER_DIMENSION = 10
_MAX_DISTANCE = 0.62
_MIN_CONCEPTS = 3
_MIN_CORE_PAPERS = 5
_MIN_THEME_FRACTION = 0.001  # Among thousands of concepts, smaller clusters come about by chance.
_NEAR_QUANTILE = 0.35
_MAX_OVERLAP = 0.5


@dataclass(frozen=True)
class ConceptCluster:
    concepts: np.ndarray  # the most telling first
    papers: np.ndarray  # the most typical first
    novelty: float | None  # the fraction of its concepts' papers that training does not account for
    weight: float  # its papers, times how far the model falls short on them


def find_clusters(
    concepts: ConceptIncidence, confidence: np.ndarray, lexicon: Lexicon | None
) -> list[ConceptCluster]:
    """The weightiest first. Without a lexicon, only the model's confidence counts."""
    matrix = concepts.matrix
    papers = matrix.sum(axis=0)
    doubt, is_doubted = _doubt(matrix, confidence)
    novelty, is_novel = _novelty(concepts, lexicon)
    idf = np.log(matrix.shape[0] / papers).astype(np.float32)
    merit = papers * idf * (doubt.clip(min=0) + novelty)
    lacking = np.flatnonzero((is_doubted | is_novel) & (papers < _MAX_PAPER_FRACTION * matrix.shape[0]))
    lacking = lacking[np.argsort(-merit[lacking], kind="stable")][:_MOST_CLUSTERED]
    if len(lacking) < _MIN_CONCEPTS:
        return []

    vectors = _paper_vectors(matrix * idf[None])
    by_concept = matrix.tocsc()
    clusters = []
    for members in _group(lacking, by_concept, vectors):
        found = _papers_of(by_concept[:, members].sum(axis=1), vectors, confidence)
        if len(found) < _MIN_THEME_FRACTION * len(confidence):
            continue
        mean_novelty = float(np.average(novelty[members], weights=papers[members]))
        mean_doubt = 1 - confidence[found].mean() / max(confidence.mean(), 1e-9)
        weight = len(found) * float(mean_doubt + mean_novelty)
        clusters.append(ConceptCluster(members, found, mean_novelty if lexicon else None, weight))
    return _without_repeats(sorted(clusters, key=lambda cluster: -cluster.weight), len(confidence))


def _doubt(matrix: sparse.csr_array, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By what fraction the mean confidence of each concept's papers is below that of all; and if clearly so."""
    papers = matrix.sum(axis=0)
    shortfall = confidence.mean() - matrix.T @ confidence / papers
    doubt = shortfall / max(confidence.mean(), 1e-9)
    return doubt, (doubt > _MIN_DOUBT) & (shortfall > _MIN_DOUBT_Z * confidence.std() / np.sqrt(papers))


def _novelty(concepts: ConceptIncidence, lexicon: Lexicon | None) -> tuple[np.ndarray, np.ndarray]:
    """The fraction of each concept's papers that its rate in training does not explain; and if that is clear."""
    papers = concepts.matrix.sum(axis=0)
    if lexicon is None:
        return np.zeros(len(papers)), np.zeros(len(papers), dtype=bool)
    scale = concepts.matrix.shape[0] / lexicon.papers
    expected = (_most_training_papers(concepts.names, lexicon) + 1) * scale
    novelty = (1 - expected / papers).clip(min=0)
    error = np.sqrt(expected * (1 + scale))  # Both counts are Poisson.
    return novelty, (novelty > _MIN_NOVELTY) & (papers - expected > _MIN_NOVELTY_Z * error)


def _most_training_papers(names: pa.StringArray, lexicon: Lexicon) -> np.ndarray:
    """A lexicon counts only words, but no more papers have a phrase than have its rarest word."""
    keys, starts = content_keys(names, lexicon.tokeniser)
    distinct, inverse = np.unique(keys, return_inverse=True)
    most = np.full(len(names), lexicon.papers)
    np.minimum.at(
        most, np.repeat(np.arange(len(names)), np.diff(starts)), lexicon.papers_with(distinct)[inverse]
    )
    return most


def _paper_vectors(weighted: sparse.coo_array) -> np.ndarray:
    """Latent semantic analysis, so that concepts of one field are near even if they share no paper."""
    dimensions = min(_DIMENSIONS, max(2, weighted.shape[0] // _PAPERS_PER_DIMENSION), weighted.shape[1])
    left, values, _ = randomized_svd(l2_normalise(weighted.tocsr()), dimensions, n_iter=3, random_state=0)
    vectors = l2_normalise(left * values)
    return vectors - vectors.mean(axis=0)


def _group(lacking: np.ndarray, by_concept: sparse.csc_array, vectors: np.ndarray) -> list[np.ndarray]:
    """Average-linkage clusters, each in the order of `lacking`. A concept lies where its papers do."""
    positions = l2_normalise(by_concept[:, lacking].T @ vectors)
    distances = (1 - positions @ positions.T)[np.triu_indices(len(lacking), 1)].clip(min=0)
    numbers = fcluster(linkage(distances, "average"), _MAX_DISTANCE, "distance")
    return [lacking[numbers == number] for number in np.flatnonzero(np.bincount(numbers) >= _MIN_CONCEPTS)]


def _papers_of(matches: np.ndarray, vectors: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The papers that have two of a cluster's concepts, and others as near to those as most of them are."""
    is_core = matches >= 2
    if is_core.sum() < _MIN_CORE_PAPERS:
        return np.zeros(0, np.int64)
    nearness = vectors @ vectors[is_core].mean(axis=0)
    is_near = nearness >= np.quantile(nearness[is_core], _NEAR_QUANTILE)
    is_in_doubt = (matches > 0) | (confidence < np.median(confidence))
    found = np.flatnonzero(is_core | (is_near & is_in_doubt))
    return found[np.lexsort((-nearness[found], ~is_core[found]))]


def _without_repeats(clusters: list[ConceptCluster], papers: int) -> list[ConceptCluster]:
    """Leaves out a cluster if weightier ones have most of its papers."""
    kept = []
    is_taken = np.zeros(papers, dtype=bool)
    for cluster in clusters:
        if cluster.weight > 0 and is_taken[cluster.papers].mean() <= _MAX_OVERLAP:
            kept.append(cluster)
            is_taken[cluster.papers] = True
    return kept
