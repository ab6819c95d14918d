"""What the taxonomy says about each topic, as texts and then as a direction in some space."""

from dataclasses import dataclass

import numpy as np

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.weighting import l2_normalise

_GENERIC_NAMES = frozenset(
    {"general", "generalities", "general topics", "misc", "miscellaneous", "other", "others", "other topics"}
    | {"none of the above", "none of the above, but in this section", "unclassified"}
)
_ANCESTOR_WEIGHT = 0.6  # against the topic's own text
_DECAY_PER_LEVEL = 0.5


@dataclass(frozen=True)
class TopicTexts:
    """In the taxonomy's columns. A name that says nothing, such as "General", is empty."""

    taxonomy: Taxonomy
    names: list[str]
    descriptions: list[str]

    @classmethod
    def of(cls, taxonomy: Taxonomy) -> "TopicTexts":
        names = ["; ".join(filter(_is_specific, (topic.name, *topic.other_names))) for topic in taxonomy]
        return cls(taxonomy, names, [topic.description for topic in taxonomy])

    @property
    def is_generic(self) -> np.ndarray:
        """Whether each topic has neither a specific name nor a description."""
        return np.array([not any(texts) for texts in zip(self.names, self.descriptions, strict=True)])

    def with_ancestors(self, own: np.ndarray) -> np.ndarray:
        """Topics × dimensions: the vectors of the topics' own texts, turned toward those of their ancestors.

        A topic whose own text gave nothing stays at zero, unless its name is generic.
        """
        own = l2_normalise(own)
        parents = self.taxonomy.parents.astype(np.float32)
        ancestors = np.zeros_like(own)
        for _ in range(self.taxonomy.depth - 1):
            ancestors = l2_normalise(parents @ (own + _DECAY_PER_LEVEL * ancestors))
        has_meaning = own.any(axis=1) | self.is_generic
        return l2_normalise(own + _ANCESTOR_WEIGHT * ancestors) * has_meaning[:, None]


def _is_specific(name: str) -> bool:
    return name.casefold().strip(" .") not in _GENERIC_NAMES
