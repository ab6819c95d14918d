"""What every model is to the rest of the program: a recipe that, once fitted, gives a scorer."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pyarrow as pa
from pydantic import Field
from scipy import sparse

from hmltc.core.settings import Settings
from hmltc.core.storage import Location
from hmltc.core.tasks import Tasks
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.plan import Runner

_BATCH_CELLS = 2_000_000
_MAX_LISTED_TOPICS = 5000


def batch_size(topics: int) -> int:
    """How many papers to score at once, so that a papers × topics matrix stays small."""
    return max(8, min(4096, _BATCH_CELLS // topics))


def list_topics(taxonomy: Taxonomy, mask: np.ndarray) -> list[str]:
    """The ids of these topics, for a manifest or a summary, which must stay small: the first 5,000 at most."""
    return taxonomy.id_array.take(np.flatnonzero(mask)[:_MAX_LISTED_TOPICS]).to_pylist()


class Scorer(Protocol):
    """Gives every topic a score. See `is_slow` for what a fast one should declare."""

    kind: ClassVar[str]

    def score(self, papers: Papers) -> np.ndarray:
        """A new float32 papers × topics matrix from 0 to 1. A paper's row does not depend on its batch."""

    def save(self, folder: Location) -> None: ...

    @classmethod
    def load(cls, folder: Location) -> Self: ...


@runtime_checkable
class SparseScorer(Protocol):
    """A scorer for large taxonomies, which scores only a few dozen topics for each paper."""

    kind: ClassVar[str]

    def candidates(self, papers: Papers) -> sparse.csr_array:
        """Float32 papers × topics, with sorted indices: the probability that the topic is a paper's own label.

        Ancestors are not implied. A paper's row does not depend on its batch.
        """

    def save(self, folder: Location) -> None: ...

    @classmethod
    def load(cls, folder: Location) -> Self: ...


def is_slow(scorer: type) -> bool:
    """Whether `classify` should give a class of scorer small tasks, and shuffle texts to even them out.

    A scorer counts as slow unless it declares `is_fast: ClassVar[bool] = True`, which it should do if it
    scores about a thousand papers a second on one core, or more.
    """
    return not getattr(scorer, "is_fast", False)


@runtime_checkable
class KeywordScorer(Protocol):
    """A scorer that may also have been trained to find a paper's keywords."""

    @property
    def finds_keywords(self) -> bool: ...

    def keywords(self, papers: Papers) -> list[list[str]]: ...


class Examples(Protocol):
    """Papers with targets, in a fixed random order, that can be streamed any number of times.

    A `Selection` of a corpus is one. A teacher's scores for it are another.
    """

    def __len__(self) -> int: ...

    @property
    def fingerprint(self) -> str: ...

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        """Each batch with its float32 papers × topics targets, from 0 to 1 and closed under ancestors."""

    def parts(self) -> Sequence["Examples"]:
        """The same examples in pieces, which tasks can read at once."""


Transform = Callable[[Papers], pa.Table]


class Preprocessor(Protocol):
    """Runs a recipe's own functions over a corpus: on Spark, or in this process."""

    def count(self, papers: Selection, words: Transform, least: int) -> dict[str, int]:
        """How often each value of the column `word` occurs, for those that occur at least so often."""

    def tasks(self, name: str) -> AbstractContextManager[Tasks]:
        """For tasks that read their own parts of the corpus. `name` is shown while they run."""

    def write(self, papers: Selection, rows: Transform, schema: pa.Schema, out: Location, size: int) -> None:
        """Fill a new folder with Parquet files of at most `size` rows."""


@dataclass(frozen=True)
class Training:
    """All that a recipe is given."""

    corpus: Corpus
    run: Runner
    # Scratch space that every worker can reach. It outlives a crash, so key files by their content.
    work: Location
    # Gives the user's concepts folder, or else one that is mined on the first call.
    concepts: Callable[[], Location]
    # Gives Spark's. Where there is none, use `hmltc.models.preprocessing.InProcess`.
    preprocessor: Callable[[], Preprocessor] | None = None

    @property
    def taxonomy(self) -> Taxonomy:
        return self.corpus.taxonomy


@dataclass(frozen=True)
class Fitted:
    """A scorer, with what the classifier around it must know."""

    scorer: Scorer | SparseScorer
    train: Selection  # the papers whose labels it learned from
    dev: Selection  # the papers on which to calibrate it and tune its thresholds; may be empty
    trained: np.ndarray | None = None  # the topics that it can give, if not just those with training papers
    thresholds: np.ndarray | None = None  # on the scorer's own scores, if the recipe chose them itself
    ranks_inner_topics: bool = False  # whether any topic may be ranked, and not only leaves and labels
    built_on: Sequence[Location] = ()  # the folders of other models that it learned from
    details: Mapping[str, Any] = field(default_factory=dict)  # for the manifest; numbers become metrics


class Recipe(Settings):
    """The validated settings of one kind of model, and what training with them needs and costs."""

    name: ClassVar[str]
    needs_torch: ClassVar[bool] = True  # If not, a sweep gives its trials no GPU.

    seed: int = Field(0, ge=0, lt=2**31)

    @abstractmethod
    def fit(self, job: Training) -> Fitted: ...

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        """Check what can be checked before any cluster starts, and fingerprint the files that settings name."""
        return {}

    def estimate(self, size: CorpusSize) -> Cost | None:
        """What `fit` will cost on a corpus of this size. None if the recipe cannot tell."""
        return None

    @property
    def needs_concepts(self) -> bool:
        """Whether `fit` calls `job.concepts`. A sweep then mines them once, before its trials start."""
        return False

    @property
    def preprocessing_key(self) -> str | None:
        """Trials of a sweep with the same key share `job.work`. None if `preprocess` does nothing."""
        return None

    def preprocess(self, job: Training) -> None:
        """Do the part of `fit` that needs Spark, and leave its results in `job.work`.

        A sweep calls this on the driver, since its trials run on workers that have no Spark.
        """
