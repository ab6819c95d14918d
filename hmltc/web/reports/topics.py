"""The topics that a report holds, for its map and its table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hmltc.data.taxonomy import Taxonomy

# A page holds every topic of a taxonomy up to this size. More would make it slow to open and to search.
MOST_TOPICS_SHOWN = 20_000


@dataclass(frozen=True)
class PageTopics:
    """The page knows a topic by its row: its position in `columns`."""

    taxonomy: Taxonomy
    columns: np.ndarray  # rising, so parents come first
    used: int  # how many of the taxonomy's topics have papers

    @classmethod
    def of(cls, taxonomy: Taxonomy, papers: np.ndarray) -> Self:
        """All topics, or in a large taxonomy those with the most `papers`, which count narrower topics' too."""
        used = np.flatnonzero(papers)
        if len(taxonomy) <= MOST_TOPICS_SHOWN:
            return cls(taxonomy, np.arange(len(taxonomy)), len(used))
        # Parents have the lower columns and so win ties: no topic is shown without its ancestors.
        largest = np.argsort(-papers[used], kind="stable")[:MOST_TOPICS_SHOWN]
        return cls(taxonomy, np.sort(used[largest]), len(used))

    def table(self, **figures: np.ndarray) -> dict[str, list[Any]]:
        """A list for each field, with a value for each row. `figures` have one for every topic."""
        taxonomy = self.taxonomy
        parents = taxonomy.parents[self.columns][:, self.columns]
        return {
            "id": taxonomy.id_array.take(self.columns).to_pylist(),
            "name": taxonomy.name_array.take(self.columns).to_pylist(),
            "synonyms": taxonomy.other_names_array.take(self.columns).to_pylist(),
            "parents": parents.tolil().rows.tolist(),
            **{name: values[self.columns].tolist() for name, values in figures.items()},
        }
