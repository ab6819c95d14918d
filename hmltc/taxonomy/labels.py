"""From labels as people write them to topic ids."""

from dataclasses import dataclass

import pyarrow as pa

from hmltc.taxonomy.tree import Taxonomy


@dataclass(frozen=True)
class LabelResolver:
    taxonomy: Taxonomy
    all_branches: bool = True  # of a label that ranks several branches, or only the most relevant one

    def resolve(self, labels: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        """Each paper's topic ids, without repeats, and those of its labels that name no topic."""
        written = [dict.fromkeys(row) for row in labels.to_pylist()]
        known = [[label for label in row if label in self.taxonomy] for row in written]
        unknown = [[label for label in row if label not in self.taxonomy] for row in written]
        return pa.array(known, labels.type), pa.array(unknown, labels.type)

    def explain(self, label: str) -> str:
        """An unresolved label as a message should show it."""
        return repr(label)
