"""A last stage that sees all of a paper's scores, and the topics' names. Its few weights serve every topic.

Each topic is fitted alone, but a paper has few topics: a strong parent or child speaks for one, and a strong
sibling against it.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.special import expit

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import select
from hmltc.features.quantised import QuantisedTable
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.base import Examples, batch_size
from hmltc.models.term_model.kernels import SCORE_FLOOR
from hmltc.models.term_model.parts import LinearModel
from hmltc.models.term_model.scorer import FastScorer, TopicContext

MIN_DEV_PAPERS = 500
_BATCHES = 2
_MIN_LOGIT_WEIGHT = 0.1  # Below this the scores themselves say next to nothing, and no stage can mend them.
_MIN_LOGIT = -4  # The many lower scores decide no topic, and would outvote those that do.


def with_last_stage(scorer: FastScorer, dev: Examples, taxonomy: Taxonomy) -> FastScorer:
    """The scorer with a last stage, fitted by logistic regression on dev papers if there are enough."""
    from sklearn.linear_model import LogisticRegression  # Serving does not need scikit-learn.

    if len(dev) < MIN_DEV_PAPERS:
        return scorer
    parents = first_parents(taxonomy)
    names = name_vectors(scorer.vocabulary, taxonomy)
    names = select(names, names.indices < len(scorer.linear.rows))
    inputs = []
    truth = []
    for papers, targets in islice(dev.examples(batch_size(len(taxonomy))), _BATCHES):
        vectors = scorer.vocabulary.vectors(papers)
        logits = scorer.blended_logits(vectors)
        is_used = (logits > _MIN_LOGIT) & scorer.trained
        context = context_features(logits, scorer.trained, parents)
        columns = [logits, (vectors @ names.T).toarray(), *context]
        inputs.append(np.column_stack([column[is_used] for column in columns]))
        truth.append(targets.toarray()[is_used] >= 0.5)
    is_true = np.concatenate(truth)
    if is_true.all() or not is_true.any():
        return scorer
    # In a flat taxonomy some columns are constant, and float32 would find the Hessian singular.
    regression = LogisticRegression(solver="newton-cholesky").fit(np.vstack(inputs, dtype=float), is_true)
    logit_weight, name_weight, *context_weights = regression.coef_[0]
    if logit_weight < _MIN_LOGIT_WEIGHT:
        return scorer
    # Calibration sets the scale later, so the logit keeps a weight of 1, and its parts still explain it.
    weights = np.array([*context_weights, regression.intercept_[0]], np.float32) / np.float32(logit_weight)
    scorer = replace(scorer, context=TopicContext(parents, weights))
    if name_weight <= 0 or scorer.network_share == 1:
        return scorer
    added = names.T * (name_weight / logit_weight / (1 - scorer.network_share) / scorer.term_share)
    return replace(scorer, linear=_with_added(scorer.linear, sparse.csr_array(added)))


def first_parents(taxonomy: Taxonomy) -> np.ndarray:
    """The column of one parent of each topic. The number of topics stands for the root."""
    links = taxonomy.children.tocoo()
    parents = np.full(len(taxonomy), len(taxonomy), np.int32)
    np.minimum.at(parents, links.col, links.row.astype(np.int32))
    return parents


def context_features(logits: np.ndarray, trained: np.ndarray, parents: np.ndarray) -> list[np.ndarray]:
    """What `kernels.add_context` weighs, each as papers × topics."""
    topics = len(parents)
    scores = expit(logits) * trained
    links = sparse.csr_array(
        (np.ones(topics, np.float32), parents, np.arange(topics + 1)), (topics, topics + 1)
    )
    below = scores @ links
    of_parent = np.pad(scores, ((0, 0), (0, 1)), constant_values=1)[:, parents]
    of_all = np.log(scores.sum(axis=1, keepdims=True) + SCORE_FLOOR)
    return [of_parent, below[:, :-1], below[:, parents] - scores, np.broadcast_to(of_all, scores.shape)]


def name_vectors(vocabulary: Vocabulary, taxonomy: Taxonomy) -> sparse.csr_array:
    """Topics × terms, from each topic's name and description."""
    papers = Papers.from_dicts({"title": topic.name, "abstract": topic.description} for topic in taxonomy)
    return vocabulary.vectors_in_batches(papers)


def _with_added(linear: LinearModel, weights: sparse.csr_array) -> LinearModel:
    """The cosine to a name is linear in the terms, so it costs nothing once it is part of their rows."""
    terms = np.flatnonzero(np.diff(weights.indptr))
    summed = linear[terms] + weights[terms].toarray()
    changed = QuantisedTable.quantise(summed.astype(np.float32))
    rows = linear.rows.copy()
    scales = linear.scales.copy()
    rows[terms] = changed.rows
    scales[terms] = changed.scales
    return replace(linear, rows=rows, scales=scales)
