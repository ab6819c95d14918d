"""The global classifier: local classifiers multiplied down the taxonomy, with blocking and self-training's targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import entr

from hmltc.data.taxonomy import Taxonomy
from hmltc.models.weshclass.network import LocalClassifier
from hmltc.models.weshclass.words import Documents

ROOT = -1  # A matrix of papers × topics has one more column, the last, for the root.

# A branch is not looked into for a paper that is this much less likely to take it than its likeliest.
_NEGLIGIBLE = 0.01
# Too little for a child to be given at the default threshold, but the children can still be ranked.
_PAST_A_BLOCK = np.float32(1 / 3)


@dataclass(frozen=True)
class Branching:
    """A topic, or the root, with those of its children that can be learned."""

    topic: int
    children: np.ndarray
    level: int  # of the children, along the longest path, so that all of a topic's parents come before it


def branchings_of(taxonomy: Taxonomy, is_known: np.ndarray) -> list[Branching]:
    """From the top down. `is_known` must be closed under ancestors."""
    levels = np.ones(len(taxonomy), dtype=int)
    branchings = [Branching(ROOT, np.flatnonzero(is_known & (taxonomy.levels == 1)), 1)]
    for topic, children in taxonomy.families:
        levels[children] = np.maximum(levels[children], levels[topic] + 1)
        if is_known[children].any():
            branchings.append(Branching(topic, children[is_known[children]], int(levels[topic]) + 1))
    return sorted(branchings, key=lambda branching: branching.level)


@dataclass(frozen=True)
class Descent:
    """What the global classifier makes of some papers, down to the level of its last branching."""

    branchings: Sequence[Branching]
    choices: Sequence[np.ndarray]  # for each branching, papers × children: the local probabilities
    reached: np.ndarray  # papers × topics: the sum over the paths of the product of the choices on them

    @classmethod
    def of(
        cls,
        branchings: Sequence[Branching],
        classifiers: Mapping[int, LocalClassifier],
        documents: Documents,
        vectors: np.ndarray,
        topics: int,
    ) -> Self:
        """An only child needs no classifier. A document with no words reaches nothing."""
        reached = np.zeros((len(documents), topics + 1), np.float32)
        reached[:, ROOT] = documents.has_words
        choices = []
        for level in sorted({branching.level for branching in branchings}):
            on_level = [branching for branching in branchings if branching.level == level]
            floor = _NEGLIGIBLE * reached[:, [branching.topic for branching in on_level]].max(axis=1)
            for branching in on_level:
                children = len(branching.children)
                choice = np.full((len(documents), children), 1 / children, np.float32)
                rows = np.flatnonzero(reached[:, branching.topic] > floor)
                if children > 1 and len(rows):
                    choice[rows] = classifiers[branching.topic].probabilities(documents[rows], vectors)
                reached[:, branching.children] += reached[:, [branching.topic]] * choice
                choices.append(choice)
        return cls(branchings, choices, reached)

    @property
    def classes(self) -> np.ndarray:
        """The topics at which the descent ends. A paper's probabilities for them sum to 1."""
        children = np.concatenate([branching.children for branching in self.branchings])
        return np.setdiff1d(children, [branching.topic for branching in self.branchings])

    @property
    def best_classes(self) -> np.ndarray:
        classes = self.classes
        return classes[self.reached[:, classes].argmax(axis=1)]

    def is_unsure(self, threshold: float) -> np.ndarray:
        """Papers × topics: where the blocking rule would hold a paper back. The root holds none back."""
        is_unsure = np.zeros(self.reached.shape, dtype=bool)
        for branching, choice in zip(self.branchings, self.choices, strict=True):
            is_unsure[:, branching.topic] = normalised_entropy(choice) > threshold
        return is_unsure[:, :ROOT]

    def is_blocked(self, threshold: float, lineage: sparse.csr_array) -> np.ndarray:
        """Whether each paper is held back above its best class. Of several parents, only likely ones count."""
        best = self.reached[:, self.classes].max(axis=1, keepdims=True)
        is_likely = self.reached[:, :ROOT] >= best / 2
        return lineage[self.best_classes].multiply(self.is_unsure(threshold) & is_likely).sum(axis=1) > 0

    def scores(self, threshold: float) -> np.ndarray:
        """Papers × topics: `reached`, but little of a paper gets past a topic at which it is blocked."""
        passing = np.where(self.is_unsure(threshold), _PAST_A_BLOCK, np.float32(1))
        scores = np.zeros_like(self.reached)
        scores[:, ROOT] = self.reached[:, ROOT]
        for branching, choice in zip(self.branchings, self.choices, strict=True):
            arrived = scores[:, [branching.topic]]
            if branching.topic != ROOT:
                arrived *= passing[:, [branching.topic]]
            scores[:, branching.children] += arrived * choice
        return np.minimum(scores[:, :ROOT], 1)

    def local_targets(self, targets: np.ndarray) -> list[np.ndarray]:
        """From papers × classes to papers × children for each branching: the targets' mass on each branch.

        The sum of the local cross-entropies against these has the gradient of the global KL divergence.
        """
        mass = np.zeros_like(self.reached)
        mass[:, self.classes] = targets
        local = []
        for branching, choice in zip(self.branchings[::-1], self.choices[::-1], strict=True):
            brought = self.reached[:, [branching.topic]] * choice
            shares = brought / np.maximum(self.reached[:, branching.children], 1e-30)
            on_branches = shares * mass[:, branching.children]
            mass[:, branching.topic] = on_branches.sum(axis=1)
            local.append(on_branches)
        return local[::-1]


def normalised_entropy(probabilities: np.ndarray) -> np.ndarray:
    """The measure of the blocking rule: 1 for a row that is even, and 0 for one that is sure or has no choice."""
    return (entr(probabilities).sum(axis=1) / np.log(max(2, probabilities.shape[1]))).clip(max=1)


def sharpened(probabilities: np.ndarray) -> np.ndarray:
    """Self-training's targets: the square of each probability over its class's total, scaled to a sum of 1."""
    weights = probabilities**2 / np.maximum(probabilities.sum(axis=0), 1e-30)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)


def with_labels(targets: np.ndarray, labels: sparse.csr_array, related: sparse.csr_array) -> np.ndarray:
    """A labelled paper's target is split evenly among its labels, and each part among that label's classes.

    `related` is topics × classes, and marks the classes that are the topic, or lie above or below it.
    """
    rows = np.flatnonzero((labels @ related).sum(axis=1))
    guesses = targets[rows] + 1e-9
    scales = labels[rows].multiply(1 / np.maximum(guesses @ related.T, 1e-30))
    parts = guesses * (scales @ related).toarray()
    targets = targets.copy()
    targets[rows] = parts / parts.sum(axis=1, keepdims=True)
    return targets
