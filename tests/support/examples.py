"""Labelled papers in memory, so that a recipe can be fitted without Spark."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.base import Training
from hmltc.models.fast.fast_recipe import FastRecipe
from hmltc.models.plan import LocalRunner


@dataclass
class Given:
    papers: Papers
    targets: np.ndarray
    fingerprint: str = "given"

    @classmethod
    def of(cls, rows, taxonomy):
        papers = Papers.from_dicts(rows)
        return cls(papers, taxonomy.closed(taxonomy.matrix(papers.labels)).toarray())

    def __len__(self):
        return len(self.papers)

    def parts(self):
        return [self]

    def examples(self, size):
        for number, batch in enumerate(self.papers.batches(size)):
            yield batch, sparse.csr_array(self.targets[number * size :][:size], dtype=np.float32)


def training_job(path, taxonomy, fields=(), runner=None):
    """`fields` are the optional ones that the corpus has."""
    folder = Location.of(path)
    corpus = Corpus(folder, {"fields": dict.fromkeys(fields, 1)}, taxonomy)
    return Training(corpus, runner or LocalRunner(folder / "fits", use_gpu=False), folder, None)


def learn_fast(path, taxonomy, train, dev, fields=(), runner=None, **settings):
    """The scorer and its details."""
    return FastRecipe(**settings).learn(training_job(path, taxonomy, fields, runner), train, dev)
