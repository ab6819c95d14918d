"""Tables of concepts against topics, as the HierCon paper shows them, for any scorer that can give them."""

from collections.abc import Sequence
from typing import Protocol, TypedDict, runtime_checkable

import numpy as np

from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.scoring.explanations.explain import ExplainableModel, ScoredBatch, topic_columns

_COMMON_CONCEPTS = 2000


@runtime_checkable
class ConceptScorer(Protocol):
    """A scorer that knows how relevant each concept is to each topic."""

    @property
    def concepts(self) -> Concepts: ...

    def leads(self, concepts: np.ndarray) -> np.ndarray:
        """Concepts × topics: how far each relevance lies above the concept's mean over all topics."""


class ConceptMatrix(TypedDict):
    concepts: list[str]
    topics: list[str]
    weights: list[list[float]]  # concepts × topics


class ConceptContrasts(TypedDict):
    discriminative: list[dict[str, str]]  # each a `concept` and the `topic` that it favours
    indiscriminative: list[dict[str, str]]  # each a `concept`


def concept_matrix(
    model: ExplainableModel, paper: Papers, topics: Sequence[str], count: int = 12
) -> ConceptMatrix | None:
    """HierCon's Figure 7: the weightiest concepts of one paper × these topics. None for other scorers."""
    if not isinstance(model.scorer, ConceptScorer) or not topics:
        return None
    phrases = next(ScoredBatch.of(model, paper).phrases(topic_columns(topics, 1, model.taxonomy)))
    rows = np.argsort(-phrases.weights.max(axis=1), kind="stable")[:count]
    concepts = [phrases.spelling(phrases.runs[row]) for row in rows]
    return {"concepts": concepts, "topics": list(topics), "weights": phrases.weights[rows].tolist()}


def concept_contrasts(model: ExplainableModel, count: int = 15) -> ConceptContrasts | None:
    """HierCon's Table III: the common concepts that favour one topic most, and least. None for other scorers."""
    scorer = model.scorer
    if not isinstance(scorer, ConceptScorer):
        return None
    common = np.argsort(scorer.concepts.papers, kind="stable")[::-1][:_COMMON_CONCEPTS]
    names = scorer.concepts.names.take(common).to_pylist()
    leads = scorer.leads(common)
    favoured = leads.argmax(axis=1)
    strong, weak = np.array_split(np.argsort(-leads.max(axis=1), kind="stable"), 2)
    # Each topic's best concept comes before any topic's second, so that one topic does not fill the list.
    _, firsts = np.unique(favoured[strong], return_index=True)
    is_first = np.isin(np.arange(len(strong)), firsts)
    best = np.concatenate([strong[is_first], strong[~is_first]])[:count]
    return {
        "discriminative": [{"concept": names[n], "topic": model.taxonomy.ids[favoured[n]]} for n in best],
        "indiscriminative": [{"concept": names[n]} for n in weak[::-1][:count]],
    }
