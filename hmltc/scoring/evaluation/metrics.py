"""The figures of an evaluation, from sparse papers × topics matrices.

Precision, recall and F1 follow SciHTC (Sadat and Caragea, 2022): labels are closed under ancestors, a macro
figure is a plain mean over topics, and a topic with no true positive scores 0. Hierarchical figures
(Kiritchenko et al., 2006) are the micro figures over every topic. The measures of the ranking and of the
direct topics take the labels as given.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.evaluation.confidence import calibration_error
from hmltc.scoring.evaluation.counts import Counts, mean, ratio
from hmltc.scoring.evaluation.figures import (
    BaselineFigures,
    BranchFigures,
    ExampleGroupFigures,
    Figures,
    LevelFigures,
    OverallFigures,
    TopicFigures,
)
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.ranking import RANKING_CUTOFFS, Hits, ranked_topics

HEADLINE_PAPERS = 100
# In a larger taxonomy, the lists of topics and branches leave out those that have nothing to report.
MOST_TOPICS_LISTED = 100_000
# Each group's name, with the fewest training examples that put a topic in it.
_EXAMPLE_GROUPS = {"none": 0, "1_to_5": 1, "6_to_100": 6, "over_100": 101}


def measure(
    outcomes: Outcomes,
    taxonomy: Taxonomy,
    training_papers: ArrayLike,
    min_papers: int = HEADLINE_PAPERS,
    own_papers: ArrayLike | None = None,
) -> Figures:
    """Every figure, ready for JSON. Papers with no label cannot be judged, and are left out.

    `training_papers` counts each topic's training papers, those of its descendants included, and
    `own_papers` those that have the topic itself as a label. The micro and macro figures, overall and by
    level, cover the topics that `headline_rule` describes.
    """
    measurement = _Measurement(outcomes, taxonomy, training_papers, min_papers)
    examples = np.asarray(training_papers if own_papers is None else own_papers)
    return {
        **measurement.overall(),
        **measurement.baseline(examples),
        "recall_by_examples": measurement.recall_by_examples(examples),
        "by_level": measurement.by_level(),
        "by_branch": measurement.by_branch(),
        "by_topic": measurement.by_topic(),
    }


def measure_overall(outcomes: Outcomes, taxonomy: Taxonomy, training_papers: ArrayLike) -> OverallFigures:
    """The figures of `measure` without its breakdowns."""
    return _Measurement(outcomes, taxonomy, training_papers, HEADLINE_PAPERS).overall()


def in_words(figures: Mapping[str, Any]) -> str:
    """The main figures, as a head of cataloguing would quote them."""
    if not figures["share_with_topic"]:
        return "No paper gets a subject."
    precision = figures["direct_micro_precision"]
    recall = figures["direct_micro_recall"]
    return (
        f"{out_of(precision)} subjects that the model gives are right, and it finds {out_of(recall)} of those "
        f"that people gave (precision {precision:.3f}, recall {recall:.3f}, F1 {figures['direct_micro_f1']:.3f})."
    )


def out_of(share: float) -> str:
    """Near either end, tenths would round to none or all."""
    return f"{share * 10:.0f} of 10" if 0.1 <= share < 0.95 or share == 1 else f"{int(share * 100)} of 100"


def headline(figures: Mapping[str, Any]) -> dict[str, float]:
    """The figures that are single numbers."""
    return {key: value for key, value in figures.items() if isinstance(value, int | float)}


def headline_columns(figures: Figures, taxonomy: Taxonomy) -> np.ndarray:
    """The columns of the topics that the micro and macro figures cover."""
    ids = [topic["id"] for topic in figures["by_topic"] if topic["headline"]]
    return taxonomy.columns(pa.array(ids, pa.string()))


def topics_by_level(levels: np.ndarray) -> dict[int, np.ndarray]:
    """For each level that occurs among these, its positions."""
    return {level: np.flatnonzero(levels == level) for level in np.unique(levels).tolist()}


class _Measurement:
    """The intermediate results that the figures share."""

    def __init__(
        self, outcomes: Outcomes, taxonomy: Taxonomy, training_papers: ArrayLike, min_papers: int
    ) -> None:
        self.outcomes = outcomes.labelled()
        self.taxonomy = taxonomy
        self.training_papers = np.asarray(training_papers)
        self.gold = taxonomy.closed(self.outcomes.labels)
        self.direct = self.outcomes.direct_topics(taxonomy)
        self.counts = Counts.per_topic(self.gold, self.outcomes.assigned)
        self.direct_counts = Counts.per_topic(self.outcomes.labels, self.direct)
        self.hits = Hits.of(self.outcomes, taxonomy)
        is_used = self.counts.gold + self.counts.assigned > 0
        self.is_headline = self.training_papers >= min_papers
        self.headline_rule = f"topics with at least {min_papers:,} training papers"
        if not self.is_headline.any():
            self.is_headline = is_used
            self.headline_rule = "topics with a labelled or an assigned paper"
        self.is_listed = is_used | self.is_headline | (len(taxonomy) <= MOST_TOPICS_LISTED)

    def overall(self) -> OverallFigures:
        direct_scores = self.outcomes.direct_scores
        if direct_scores is None:
            direct_scores = self.outcomes.confidence.multiply(self.direct).tocsr()
        figures = {
            **self.direct_counts.micro("direct_micro"),
            "direct_calibration_error": calibration_error(direct_scores, self.outcomes.labels),
            "share_with_topic": mean(self.direct.sum(axis=1) > 0),
            "papers": len(self.outcomes),
            "taxonomy_topics": len(self.taxonomy),
            "topics": int(self.is_headline.sum()),
            "headline_rule": self.headline_rule,
            **self.counts.among(self.is_headline).averages(),
            **self.counts.micro("hierarchical"),
            "calibration_error": calibration_error(self.outcomes.confidence, self.gold),
            **{name: mean(values) for name, values in self.hits.per_paper().items()},
        }
        return cast(OverallFigures, figures)

    def baseline(self, examples: np.ndarray) -> BaselineFigures:
        papers = len(self.outcomes)
        labels = self.direct_counts.gold
        count = min(round(labels.sum() / max(papers, 1)), np.count_nonzero(examples))
        right = labels[np.argsort(-examples.astype(np.int64), kind="stable")[:count]]
        figures = {
            "baseline_topics": int(count),
            **Counts(labels, np.full(count, papers), right).micro("baseline"),
            "baseline_top_1_accuracy": float(ratio(right[:1].sum(), papers)),
        }
        return cast(BaselineFigures, figures)

    def recall_by_examples(self, examples: np.ndarray) -> dict[str, ExampleGroupFigures]:
        """Pooled over the labels of each group, since most papers have labels in several."""
        labels = self.outcomes.labels
        label_columns = labels.nonzero()[1]

        def count_by_group(columns: np.ndarray) -> np.ndarray:
            groups = np.digitize(examples[columns], list(_EXAMPLE_GROUPS.values())) - 1
            return np.bincount(groups, minlength=len(_EXAMPLE_GROUPS))

        def recall(given: sparse.csr_array) -> np.ndarray:
            return ratio(count_by_group(labels.multiply(given).nonzero()[1]), count_by_group(label_columns))

        fields = {"topics": count_by_group(np.unique(label_columns)), "labels": count_by_group(label_columns)}
        for k in RANKING_CUTOFFS:
            fields[f"recall_at_{k}"] = recall(ranked_topics(self.outcomes.ranking[:, :k], len(self.taxonomy)))
        fields["direct_recall"] = recall(self.direct)
        return dict(zip(_EXAMPLE_GROUPS, pa.table(fields).to_pylist(), strict=True))

    def by_level(self) -> list[LevelFigures]:
        counts = self.counts.among(self.is_headline)
        return [
            cast(LevelFigures, {"level": level, "topics": len(topics), **counts.among(topics).averages()})
            for level, topics in topics_by_level(self.taxonomy.levels[self.is_headline]).items()
        ]

    def by_branch(self) -> list[BranchFigures]:
        """Accuracy over the papers under each top-level topic. A paper may be under several."""
        columns = np.flatnonzero(self.is_listed & (self.taxonomy.levels == 1))
        members = self.gold[:, columns]
        papers = self.counts.gold[columns]
        accuracies = {
            name: ratio(is_right.astype(int) @ members, papers)
            for name, is_right in self.hits.accuracies().items()
        }
        return self._rows(columns, papers=papers, **accuracies)

    def by_topic(self) -> list[TopicFigures]:
        columns = np.flatnonzero(self.is_listed)
        counts = self.counts.among(columns)
        direct = self.direct_counts.among(columns)
        return self._rows(
            columns,
            level=self.taxonomy.levels[columns],
            training_papers=self.training_papers[columns],
            papers=counts.gold,
            assigned=counts.assigned,
            **counts.scores(),
            headline=self.is_headline[columns],
            direct_papers=direct.gold,
            direct_assigned=direct.assigned,
            **{f"direct_{name}": values for name, values in direct.scores().items()},
        )

    def _rows(self, columns: np.ndarray, **fields: np.ndarray) -> list[Any]:
        topics = {"id": self.taxonomy.id_array.take(columns), "name": self.taxonomy.name_array.take(columns)}
        return pa.table(topics | fields).to_pylist()
