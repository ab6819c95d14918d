"""A trained WeSHClass model. Scoring needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hmltc.core.arrays import load_versioned, save_versioned
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.weshclass.hierarchy import Branching, Descent
from hmltc.models.weshclass.network import LocalClassifier, classifier_arrays, classifiers_from
from hmltc.models.weshclass.words import WordSpace

FORMAT_VERSION = 2  # Version 1 names no tokeniser.
_FILE = "weshclass.safetensors"


@dataclass(frozen=True)
class WeshClassScorer:
    kind: ClassVar[str] = "weshclass"
    is_fast: ClassVar[bool] = True

    space: WordSpace
    branchings: Sequence[Branching]
    classifiers: Mapping[int, LocalClassifier]  # by topic, for the branchings with two children or more
    topics: int
    blocking: float

    def score(self, papers: Papers) -> np.ndarray:
        documents = self.space.read(papers)
        descent = Descent.of(self.branchings, self.classifiers, documents, self.space.vectors, self.topics)
        return descent.scores(self.blocking)

    def save(self, folder: Location) -> None:
        arrays = {
            **self.space.vocabulary.to_arrays(),
            "vectors": self.space.vectors,
            "max_words": np.asarray(self.space.max_words),
            "with_means": np.asarray(self.space.with_means),
            "branchings": np.array([(one.topic, one.level, len(one.children)) for one in self.branchings]),
            "children": np.concatenate([one.children for one in self.branchings]),
            "topics": np.asarray(self.topics),
            "blocking": np.asarray(self.blocking),
        }
        save_versioned(folder / _FILE, FORMAT_VERSION, arrays | classifier_arrays(self.classifiers))

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _FILE, FORMAT_VERSION)
        vocabulary = Vocabulary.from_arrays(arrays)
        space = WordSpace(vocabulary, arrays["vectors"], int(arrays["max_words"]), bool(arrays["with_means"]))
        topics, levels, sizes = arrays["branchings"].T
        children = np.split(arrays["children"], sizes.cumsum()[:-1])
        branchings = list(map(Branching, topics.tolist(), children, levels.tolist()))
        return cls(
            space, branchings, classifiers_from(arrays), int(arrays["topics"]), float(arrays["blocking"])
        )
