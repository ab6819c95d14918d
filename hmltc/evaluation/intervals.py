"""How far the figures could move on another sample of papers."""

from typing import Any

import numpy as np
from scipy import sparse

from hmltc.evaluation.metrics import Counts, Outcomes, right_papers, topics_by_level
from hmltc.taxonomy.tree import Taxonomy

Intervals = dict[str, list[float]]


def intervals(
    outcomes: Outcomes, taxonomy: Taxonomy, headline: np.ndarray, draws: int = 1000
) -> tuple[Intervals, dict[int, Intervals]]:
    """95% intervals, overall and by level, over the topics that `headline` marks. Every paper needs a label.

    This is the Bayesian bootstrap (Rubin 1981), which weighs papers at random. Resampling them would drop all
    the papers of many a rare topic, score it 0, and leave a macro figure outside its own interval.
    """
    gold, assigned = taxonomy.closed(outcomes.labels), outcomes.assigned
    marks = [matrix.T.astype(float) for matrix in (gold, assigned, gold.multiply(assigned))]
    right = right_papers(outcomes, taxonomy)
    successes = sparse.csr_array(np.array(list(right.values())))
    levels = topics_by_level(taxonomy, headline)
    random, overall, by_level = np.random.default_rng(0), [], []
    for _ in range(draws):
        weights = random.standard_exponential(gold.shape[0])
        counts = Counts(*(matrix @ weights for matrix in marks))
        accuracies = dict(zip(right, successes @ weights / weights.sum(), strict=True))
        overall.append(counts.figures(headline) | accuracies)
        by_level.append({level: counts.among(topics).averages() for level, topics in levels.items()})
    return _middle(overall), {level: _middle([draw[level] for draw in by_level]) for level in levels}


def _middle(draws: list[dict[str, Any]]) -> Intervals:
    return {name: np.quantile([draw[name] for draw in draws], [0.025, 0.975]).tolist() for name in draws[0]}
