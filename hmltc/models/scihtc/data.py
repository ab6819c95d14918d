"""What all the fits of one model have in common, and the order in which its topics are fitted."""

from dataclasses import asdict, dataclass

import numpy as np

from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.scihtc.architecture import Architecture
from hmltc.models.scihtc.shards import TokenShards
from hmltc.models.scihtc.tokens import InputLayout


@dataclass(frozen=True)
class TrainingData:
    taxonomy: Taxonomy
    columns: list[int]  # the topics that are fitted, parents first
    train: TokenShards
    dev: TokenShards
    training_layout: InputLayout
    layout: InputLayout  # of dev papers, as at prediction
    architecture: Architecture
    initial_weights: Location  # pretrained weights or word vectors, in a file named by its content

    @property
    def key(self) -> str:
        files = (self.train.folder.name, self.dev.folder.name, self.initial_weights.name)
        return fingerprint(
            files, asdict(self.training_layout), asdict(self.layout), asdict(self.architecture)
        )


def starting_parents(taxonomy: Taxonomy, columns: list[int], papers: np.ndarray) -> dict[int, int | None]:
    """The topic from whose weights each starts.

    Of several fitted parents it is the one with the fewest training papers, since the child is the largest
    part of that one. Among equals, it is the one with the first id.
    """
    fitted = set(columns)

    def parent(column: int) -> int | None:
        parents = [taxonomy.column[id_] for id_ in taxonomy[taxonomy.ids[column]].parents]
        fitted_parents = [each for each in parents if each in fitted]
        return min(fitted_parents, key=lambda each: papers[each], default=None)

    return {column: parent(column) for column in columns}
