"""What all the fits of one model have in common, and the order in which its topics are fitted."""

from dataclasses import asdict, dataclass

import numpy as np

from hmltc.folders import fingerprint
from hmltc.models.scihtc.design import Design
from hmltc.models.scihtc.shards import Shards
from hmltc.models.scihtc.tokens import Layout
from hmltc.storage import Location
from hmltc.taxonomy import Taxonomy


@dataclass(frozen=True)
class Course:
    taxonomy: Taxonomy
    columns: list[int]  # the topics that are fitted, parents first
    train: Shards
    dev: Shards
    training_layout: Layout
    layout: Layout  # of dev papers, as at prediction
    design: Design
    start: Location  # pretrained weights or word vectors, in a file named by its content

    @property
    def key(self) -> str:
        files = self.train.folder.name, self.dev.folder.name, self.start.name
        return fingerprint(files, asdict(self.training_layout), asdict(self.layout), asdict(self.design))


def starting_parents(taxonomy: Taxonomy, columns: list[int], papers: np.ndarray) -> dict[int, int | None]:
    """The topic from whose weights each starts.

    Of several fitted parents it is the one with the fewest training papers, since the child is the largest
    part of that one. Among equals, it is the one with the first id.
    """
    fitted = set(columns)

    def parent(column: int) -> int | None:
        parents = (taxonomy.column[id_] for id_ in taxonomy.topics[column].parents)
        return min((each for each in parents if each in fitted), key=lambda each: papers[each], default=None)

    return {column: parent(column) for column in columns}
