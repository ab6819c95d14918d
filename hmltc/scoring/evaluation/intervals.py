"""How far the figures could move on another sample of papers."""

from typing import TypeAlias

import numpy as np

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.evaluation.counts import Counts
from hmltc.scoring.evaluation.metrics import topics_by_level
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.ranking import Hits

Intervals: TypeAlias = dict[str, list[float]]


def intervals(
    outcomes: Outcomes, taxonomy: Taxonomy, headline: np.ndarray, draws: int = 1000
) -> tuple[Intervals, dict[int, Intervals]]:
    """95% intervals, overall and by level, over the `headline` columns. Every paper needs a label.

    This is the Bayesian bootstrap (Rubin 1981), which weighs papers at random. Resampling them would drop all
    the papers of many a rare topic, score it 0, and leave a macro figure outside its own interval.
    """
    gold = taxonomy.closed(outcomes.labels)
    # Only these columns enter the loop, so a draw does not cost more in a larger taxonomy.
    marks = (gold, outcomes.assigned, gold.multiply(outcomes.assigned))
    headline_marks = [matrix[:, headline].T.tocsr().astype(float) for matrix in marks]
    levels = topics_by_level(taxonomy.levels[headline])
    pooled = {
        "hierarchical": _stacked(Counts.per_paper(gold, outcomes.assigned)),
        "direct_micro": _stacked(Counts.per_paper(outcomes.labels, outcomes.direct_topics(taxonomy))),
    }
    per_paper = Hits.of(outcomes, taxonomy).per_paper()
    paper_values = np.array(list(per_paper.values()), dtype=float)

    random = np.random.default_rng(0)
    overall = []
    by_level: dict[int, list[dict[str, float]]] = {level: [] for level in levels}
    for _ in range(draws):
        weights = random.standard_exponential(len(outcomes))
        counts = Counts(*(matrix @ weights for matrix in headline_marks))
        figures = counts.averages()
        for prefix, paper_counts in pooled.items():
            figures |= Counts(*(paper_counts @ weights)).micro(prefix)
        figures.update(zip(per_paper, paper_values @ weights / weights.sum(), strict=True))
        overall.append(figures)
        for level, topics in levels.items():
            by_level[level].append(counts.among(topics).averages())
    return _quantiles(overall), {level: _quantiles(figures) for level, figures in by_level.items()}


def _stacked(counts: Counts) -> np.ndarray:
    return np.array([counts.gold, counts.assigned, counts.right], dtype=float)


def _quantiles(draws: list[dict[str, float]]) -> Intervals:
    return {name: np.quantile([draw[name] for draw in draws], [0.025, 0.975]).tolist() for name in draws[0]}
