"""The figures of an evaluation, from sparse papers × topics matrices.

Precision, recall and F1 follow SciHTC (Sadat and Caragea, 2022): labels are closed under ancestors, a macro
figure is a plain mean over topics, and a topic with no true positive scores 0. Hierarchical figures
(Kiritchenko et al., 2006) are the micro figures over every topic. Tree accuracy follows HierCon (Li et al.,
2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hmltc.evaluation.confidence import calibration_error
from hmltc.taxonomy.tree import Taxonomy

CUTOFFS = (1, 3, 5)


@dataclass(frozen=True)
class Outcomes:
    """What people and a model said of the same papers. Columns are in the order of `Taxonomy.ids`."""

    labels: sparse.csr_array  # the papers' own labels, without their ancestors
    assigned: sparse.csr_array  # the predicted topics, closed under ancestors
    ranking: np.ndarray  # each paper's five best columns, best first; -1 for none
    scores: sparse.csr_array | None = None  # of the assigned topics

    @classmethod
    def concat(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        columns = zip(*((part.labels, part.assigned, part.confidence) for part in parts), strict=True)
        labels, assigned, scores = (sparse.vstack(matrices, "csr") for matrices in columns)
        return cls(labels, assigned, np.concatenate([part.ranking for part in parts]), scores)

    @property
    def confidence(self) -> sparse.csr_array:
        """The scores of the assigned topics. A topic that is given without one counts as certain."""
        return sparse.csr_array(self.assigned, dtype=float) if self.scores is None else self.scores


def measure(
    outcomes: Outcomes, taxonomy: Taxonomy, training_papers: ArrayLike, min_papers: int = 100
) -> dict[str, Any]:
    """Every figure, from 0 to 1 and ready for JSON. Papers with no label cannot be judged, and are left out.

    `training_papers` counts each topic's training papers, those of its descendants included. The micro and
    macro figures, overall and by level, cover the topics that `headline_rule` describes.
    """
    outcomes = _labelled(outcomes)
    training_papers = np.asarray(training_papers)
    gold = taxonomy.closed(outcomes.labels)
    counts = Counts.of(gold, outcomes.assigned)
    headline, rule = _headline(counts, training_papers, min_papers)
    exact, near = _hits(outcomes, taxonomy)
    successes = _successes(exact, near)
    papers = len(outcomes.ranking)
    return {
        "papers": papers,
        "topics": int(headline.sum()),
        "headline_rule": rule,
        **counts.figures(headline),
        "calibration_error": calibration_error(outcomes.confidence, gold),
        **{f"precision_at_{k}": float(_share(exact[:, :k].sum(), k * papers)) for k in CUTOFFS},
        **{name: float(_share(right.sum(), papers)) for name, right in successes.items()},
        "by_level": _by_level(counts, taxonomy, headline),
        "by_branch": _by_branch(gold, taxonomy, successes),
        "by_topic": _by_topic(counts, taxonomy, training_papers, headline),
    }


@dataclass(frozen=True)
class Counts:
    """For each topic: the papers that belong to it, those assigned to it, and those that are both."""

    gold: np.ndarray
    assigned: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, gold: sparse.csr_array, assigned: sparse.csr_array) -> "Counts":
        return cls(gold.sum(axis=0), assigned.sum(axis=0), gold.multiply(assigned).sum(axis=0))

    def among(self, topics: np.ndarray) -> "Counts":
        return Counts(self.gold[topics], self.assigned[topics], self.right[topics])

    def scores(self) -> dict[str, np.ndarray]:
        return {
            "precision": _share(self.right, self.assigned),
            "recall": _share(self.right, self.gold),
            "f1": _share(2 * self.right, self.gold + self.assigned),
        }

    def micro(self) -> dict[str, float]:
        pooled = Counts(self.gold.sum(), self.assigned.sum(), self.right.sum())
        return {name: float(value) for name, value in pooled.scores().items()}

    def macro(self) -> dict[str, float]:
        return {name: float(_share(values.sum(), len(values))) for name, values in self.scores().items()}

    def averages(self) -> dict[str, float]:
        return {
            **{f"micro_{name}": value for name, value in self.micro().items()},
            **{f"macro_{name}": value for name, value in self.macro().items()},
        }

    def figures(self, headline: np.ndarray) -> dict[str, float]:
        hierarchical = {f"hierarchical_{name}": value for name, value in self.micro().items()}
        return self.among(headline).averages() | hierarchical


def right_papers(outcomes: Outcomes, taxonomy: Taxonomy) -> dict[str, np.ndarray]:
    """For each kind of accuracy, the papers that count as right."""
    return _successes(*_hits(outcomes, taxonomy))


def topics_by_level(taxonomy: Taxonomy, marked: np.ndarray) -> dict[int, np.ndarray]:
    """For each level that has marked topics, the marks of that level alone."""
    return {n: marked & (taxonomy.levels == n) for n in np.unique(taxonomy.levels[marked]).tolist()}


def _share(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """A ratio of counts, and 0 where there is nothing to count."""
    return np.divide(part, np.where(np.equal(whole, 0), 1, whole))


def _labelled(outcomes: Outcomes) -> Outcomes:
    labels = sparse.csr_array(outcomes.labels, dtype=bool)
    assigned = sparse.csr_array(outcomes.assigned, dtype=bool)
    rows = np.flatnonzero(labels.sum(axis=1))
    return Outcomes(labels[rows], assigned[rows], outcomes.ranking[rows], outcomes.confidence[rows])


def _headline(counts: Counts, training_papers: np.ndarray, min_papers: int) -> tuple[np.ndarray, str]:
    well_trained = training_papers >= min_papers
    if well_trained.any():
        return well_trained, f"topics with at least {min_papers:,} training papers"
    return counts.gold + counts.assigned > 0, "topics with a labelled or an assigned paper"


def _hits(outcomes: Outcomes, taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    """For each place in each ranking: whether it holds a label, and whether a label, its parent or sibling.

    Top-level topics share no parent, so they are not siblings. If they were, any answer in a flat taxonomy
    would be right.
    """
    label_parents = outcomes.labels @ taxonomy.parents
    exact, related = np.zeros((2, *outcomes.ranking.shape), dtype=bool)
    for place, columns in enumerate(outcomes.ranking.T):
        picked = _one_hot(columns, len(taxonomy))
        exact[:, place] = _overlap(picked, outcomes.labels)
        # A sibling is known by the shared parent: listing siblings could take thousands of entries a paper.
        related[:, place] = _overlap(picked + picked @ taxonomy.parents, label_parents)
    return exact, exact | related


def _one_hot(columns: np.ndarray, topics: int) -> sparse.csr_array:
    rows = np.flatnonzero(columns >= 0)
    marks = np.ones(len(rows), dtype=bool)
    return sparse.csr_array((marks, (rows, columns[rows])), shape=(len(columns), topics))


def _overlap(one: sparse.csr_array, other: sparse.csr_array) -> np.ndarray:
    return one.multiply(other).sum(axis=1) > 0


def _successes(exact: np.ndarray, near: np.ndarray) -> dict[str, np.ndarray]:
    return {
        f"{kind}_{k}_accuracy": hits[:, :k].sum(axis=1) > 0
        for kind, hits in (("top", exact), ("tree_top", near))
        for k in CUTOFFS
    }


def _by_level(counts: Counts, taxonomy: Taxonomy, headline: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"level": level, "topics": int(topics.sum()), **counts.among(topics).averages()}
        for level, topics in topics_by_level(taxonomy, headline).items()
    ]


def _by_branch(
    gold: sparse.csr_array, taxonomy: Taxonomy, successes: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    """Accuracy over the papers under each top-level topic. A paper may be under several."""
    tops = np.flatnonzero(taxonomy.levels == 1)
    members = gold[:, tops]
    papers = members.sum(axis=0)
    accuracies = {name: _share(right.astype(int) @ members, papers) for name, right in successes.items()}
    return _rows(taxonomy, tops, papers=papers, **accuracies)


def _by_topic(
    counts: Counts, taxonomy: Taxonomy, training_papers: np.ndarray, headline: np.ndarray
) -> list[dict[str, Any]]:
    return _rows(
        taxonomy,
        np.arange(len(taxonomy)),
        level=taxonomy.levels,
        training_papers=training_papers,
        papers=counts.gold,
        assigned=counts.assigned,
        **counts.scores(),
        headline=headline,
    )


def _rows(taxonomy: Taxonomy, columns: np.ndarray, **fields: np.ndarray) -> list[dict[str, Any]]:
    topics = (taxonomy.topics[column] for column in columns)
    values = zip(*(field.tolist() for field in fields.values()), strict=True)
    return [
        {"id": topic.id, "name": topic.name, **dict(zip(fields, row, strict=True))}
        for topic, row in zip(topics, values, strict=True)
    ]
