"""The table of sources. They search in this order, and each sees the results of those before it."""

from hmltc.models.wide.sources.base import CandidateSource
from hmltc.models.wide.sources.centroids import Centroids
from hmltc.models.wide.sources.characters import Characters
from hmltc.models.wide.sources.embedding import Embedding
from hmltc.models.wide.sources.linear import LinearClassifiers
from hmltc.models.wide.sources.metadata import Metadata
from hmltc.models.wide.sources.names import Names
from hmltc.models.wide.sources.neighbours import Neighbours
from hmltc.models.wide.sources.pretrained import PretrainedSpace
from hmltc.models.wide.sources.related import Related
from hmltc.models.wide.sources.usage import NameUsage

PRETRAINED = "pretrained"  # The setting of this name turns it on.
SOURCES: dict[str, type[CandidateSource]] = {
    "neighbours": Neighbours,
    "centroids": Centroids,
    "embedding": Embedding,
    "metadata": Metadata,
    "linear": LinearClassifiers,
    PRETRAINED: PretrainedSpace,
    "names": Names,
    "characters": Characters,
    "related": Related,
    "usage": NameUsage,
}
