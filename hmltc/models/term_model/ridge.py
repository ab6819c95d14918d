"""The linear part for a small corpus: ridge regression, solved exactly through the papers' kernel matrix.

With a handful of papers a topic, it ranks several points better than gradient descent on the log loss does. Its
leave-one-out predictions cost nothing more, and turn its scores into logits with no dev papers.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import logit

from hmltc.core.arrays import save_arrays
from hmltc.features.csr import with_values
from hmltc.features.logistic import fit_logistic
from hmltc.features.quantised import QuantisedTable
from hmltc.features.terms import is_pair
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.plan import FitContext
from hmltc.models.term_model.schedule import WEIGHTS
from hmltc.models.term_model.shards import VectorShards

MAX_PAPERS = 5000  # The cost grows with the cube of their number.
_PENALTY = 0.4
_PAIR_BOOST = 1.5
# Of the score, the score over its topic's standard deviation, the topic's log odds, and a constant
_USUAL_SCALING = np.array([4.0, 1.5, 1.0, -0.5])
_SCALING_PRECISION = 1.0
_LEAST_SLOPE = 2.0
_MOST_SCALING_CELLS = 500_000


def learn_ridge(
    shards: VectorShards,
    vocabulary: Vocabulary,
    names: sparse.csr_array,
    lineage: sparse.csr_array,
    context: FitContext,
) -> dict[str, float]:
    """Fit and save a `LinearModel` with as many terms as `names`. A name counts as one more example of its topic."""
    vectors, targets = shards.mean_views(names.shape[1])
    papers = len(targets)
    frequency = (targets.sum(axis=0) + 0.5) / (papers + 1)
    boosts = np.where(is_pair(vocabulary.keys[: names.shape[1]]), _PAIR_BOOST, 1).astype(np.float32)
    named = np.flatnonzero(targets.any(axis=0) & (np.diff(names.indptr) > 0))[:MAX_PAPERS]
    inputs = sparse.vstack([vectors, names[named]], "csr")
    inputs = with_values(inputs, inputs.data * boosts[inputs.indices])
    outputs = (np.vstack([targets, lineage[named].toarray()]) - frequency).astype(np.float32)

    kernel = (inputs @ inputs.T).toarray()
    kernel[np.diag_indices_from(kernel)] += _PENALTY
    inverse = linalg.inv(kernel, overwrite_a=True)
    coefficients = inverse @ outputs
    # Rifkin and Lippert 2007, section 4: each paper's prediction by a model that is fitted to all the others.
    left_out = (outputs - coefficients / inverse.diagonal()[:, None])[:papers]
    slopes, bias = _scaling(left_out, targets, frequency)

    weights = inputs.T @ (coefficients * slopes)
    weights *= boosts[:, None]
    save_arrays(context.out / WEIGHTS, vars(QuantisedTable.quantise(weights)) | {"bias": bias})
    return {"loss": float(np.mean(np.sum((left_out - outputs[:papers]) ** 2, axis=1)))}


def _scaling(scores: np.ndarray, targets: np.ndarray, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's slope and bias, from four weights that all share. A rare topic's scores need a steeper slope."""
    rows = max(1, _MOST_SCALING_CELLS // len(frequency))
    is_used = targets.any(axis=0)
    spread = np.sqrt(frequency * (1 - frequency))
    columns = np.broadcast_arrays(scores[:rows], scores[:rows] / spread, logit(frequency), 1)
    features = np.column_stack([column[:, is_used].ravel() for column in columns])
    fitted = fit_logistic(features, targets[:rows, is_used].ravel(), _USUAL_SCALING, _SCALING_PRECISION)
    # Where no two papers share a topic, leaving one out speaks against the scores.
    slopes = np.maximum(fitted[0] + fitted[1] / spread, _LEAST_SLOPE)
    return slopes.astype(np.float32), (fitted[2] * logit(frequency) + fitted[3]).astype(np.float32)
