"""A dense scorer's scores with nothing pruned, in plain NumPy: the oracle of `Decider.prune_dense`."""

import numpy as np

from hmltc.features.csr import as_entries
from hmltc.scoring.decisions import Scores


def all_scores(probabilities, taxonomy, is_place):
    raised = taxonomy.raise_parents(np.array(probabilities, np.float32))
    child_sums = np.zeros_like(raised)
    for parent, child in zip(*taxonomy.children.nonzero(), strict=True):
        child_sums[:, parent] += raised[:, child]
    rank_scores = np.where(is_place, raised - child_sums, -np.inf)
    scores = Scores(as_entries(raised), rank_scores.ravel(), np.ones(len(raised), dtype=bool))
    return scores.select(np.repeat(raised.any(axis=1), len(taxonomy)))
