"""hmltc's main addition to HierCon: seeds and a scale for each topic, learned from the unlabelled papers.

The paper's 29 weights are shared by all topics, so they cannot learn how large a topic is, nor that its name
is a poor guide to its papers. Self-training estimates both, and the result is again a HierCon model.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from hmltc.data.papers import Papers
from hmltc.features.topk import top_k
from hmltc.features.weighting import l1_normalise, l2_normalise
from hmltc.models.hiercon.scorer import HierConParameters, HierConScorer
from hmltc.models.seeds.stored_seeds import Seeds
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.space import centred, term_vectors
from hmltc.models.self_training.teacher import Teacher, self_train
from hmltc.models.self_training.texts import TopicTexts
from hmltc.models.self_training.views import View, initial_bias, prototype_view

_SEEDS_WORTH = 3  # So many examples weigh as much as a topic's seeds.
_BATCH_PAPERS = 4096
_GROWN_SEEDS = 50
_SMOOTHING = 0.2  # attention that each concept is taken to get from an average paper
_MAX_SCALING_PAPERS = 8000
_MAX_SCALING_CELLS = 4_000_000  # of papers × topics
_MIN_SIZE = 0.01  # in papers, of a topic to which the teacher gives none
_GAIN_PRECISION = 10.0  # of the Gaussian prior on a topic's log gain, around that of all topics
_MAX_ITERATIONS = 100


def refine(
    scorer: HierConScorer, named: Seeds, sample: Papers, is_fixed: np.ndarray, rounds: int, seed: int
) -> HierConScorer:
    """`named` has the seeds from the topics' texts or the user alone. A fixed topic gains no seeds."""
    taxonomy = named.taxonomy
    # Attention that was fitted to a few examples dwells on a paper's rarest concepts, and makes a worse teacher.
    unfitted = replace(scorer, parameters=HierConParameters.initial(scorer.concepts))
    attention = _attention(unfitted, sample)
    if not attention.nnz:
        return scorer
    classes = Classes.leaves_and_labels(taxonomy, sample)
    teacher = _teacher(attention, named, classes, is_fixed, scorer.embeddings.shape[1], rounds, seed)
    to_topics = sparse.eye_array(len(taxonomy), dtype=np.float32, format="csr")[classes.columns]

    grown = concepts_by_lift(teacher.sparse_probabilities() @ to_topics, attention)
    weights = l1_normalise(scorer.seeds.weights + sparse.diags_array(1.0 - is_fixed) @ grown)
    seeds = replace(named, weights=weights.astype(np.float32).sorted_indices())
    scorer = scorer.with_seeds(seeds, centred=True)

    targets = l1_normalise(teacher.sparse_probabilities(teacher.temperature()) @ to_topics)
    usable = np.flatnonzero(np.diff(attention.indptr) * np.diff(targets.indptr))
    limit = min(_MAX_SCALING_PAPERS, _MAX_SCALING_CELLS // len(taxonomy))
    rows = np.random.default_rng(seed).permutation(usable)[:limit]
    if not len(rows):
        return scorer
    relevance = scorer.logits(_attention(scorer, sample.take(rows)))
    gains, bias = fit_scales(relevance, targets[rows].toarray(), targets.sum(axis=0))
    return replace(scorer, gains=gains, bias=bias)


def _attention(scorer: HierConScorer, papers: Papers) -> sparse.csr_array:
    parts = [scorer.attention(batch) for batch in papers.batches(_BATCH_PAPERS)]
    return sparse.vstack(parts, "csr").astype(np.float32)


def _teacher(
    attention: sparse.csr_array,
    seeds: Seeds,
    classes: Classes,
    is_fixed: np.ndarray,
    dimensions: int,
    rounds: int,
    seed: int,
) -> Teacher:
    """Its space is learned from all pairs of concepts in the sample, where mining keeps only the strongest."""
    commonest_first = np.argsort(-np.bincount(attention.indices, minlength=attention.shape[1]), kind="stable")
    vectors = term_vectors(attention[:, commonest_first], dimensions, seed)[np.argsort(commonest_first)]
    vectors = l2_normalise(vectors)
    papers = attention @ vectors
    points = centred(papers)

    texts = TopicTexts.of(seeds.taxonomy)
    is_generic = texts.is_generic & ~is_fixed
    weights = sparse.diags_array(~is_generic, dtype=np.float32) @ seeds.weights
    topics = texts.with_ancestors(centred(weights @ vectors, papers))
    exact_matches = View(l2_normalise(attention), l2_normalise(weights)[classes.columns].T.tocsr())
    views = [(1.0, prototype_view(points, topics, classes, _SEEDS_WORTH)), (1.0, exact_matches)]
    return self_train(classes, views, initial_bias(views, is_generic, classes), points, rounds)


def concepts_by_lift(probabilities: sparse.csr_array, attention: sparse.csr_array) -> sparse.csr_array:
    """Topics × concepts: those that a topic's papers attend to much, and more than other papers do.

    A concept weighs its attention in the topic, times the log of its lift there. A row sums to 1, or is empty.
    """
    sums = (probabilities.T @ attention).tocoo()
    topic_shares = (sums.sum(axis=1) / max(sums.sum(), 1e-9))[sums.row]
    concept_totals = sums.sum(axis=0)[sums.col]
    lift = (sums.data / topic_shares + _SMOOTHING) / (concept_totals + _SMOOTHING)
    sums.data *= np.log(np.maximum(lift, 1))
    return l1_normalise(top_k(sums.tocsr(), _GROWN_SEEDS))


def fit_scales(
    relevance: np.ndarray, targets: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's gain and bias, such that the softmax of `relevance * gain + bias` fits the targets.

    Gaussian priors hold a topic with few papers near the log of its size, and near the gain of the others.
    """
    topics = len(sizes)
    spread = relevance.std(axis=0)
    spread = np.maximum(spread, np.median(spread) / 2) + 1e-3  # A topic with no seeds has only noise.
    standardised = relevance / spread
    log_sizes = np.log(np.maximum(sizes, _MIN_SIZE))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_gains, offsets = flat.reshape(2, topics)
        scaled = standardised * np.exp(log_gains).astype(np.float32)
        log_probabilities = log_softmax(scaled + (log_sizes + offsets).astype(np.float32), axis=1)
        errors = np.exp(log_probabilities) - targets
        deviations = log_gains - log_gains.mean()
        penalty = (_GAIN_PRECISION * deviations @ deviations + offsets @ offsets) / 2
        gain_gradient = (errors * scaled).sum(axis=0) + _GAIN_PRECISION * deviations
        offset_gradient = errors.sum(axis=0) + offsets
        loss = penalty - np.sum(targets * log_probabilities, dtype=np.float64)
        return loss, np.concatenate([gain_gradient, offset_gradient])

    # The bounds on the log gains keep them finite where the targets can be fitted exactly.
    bounds = [(-3, 3)] * topics + [(None, None)] * topics
    best = minimize(
        loss_and_gradient,
        np.zeros(2 * topics),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxiter": _MAX_ITERATIONS},
    )
    log_gains, offsets = best.x.reshape(2, topics)
    return (np.exp(log_gains) / spread).astype(np.float32), (log_sizes + offsets).astype(np.float32)
