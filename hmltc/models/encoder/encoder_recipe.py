"""The settings of the `encoder` recipe, and how it is fitted."""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from hmltc.core import progress
from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.models.base import Fitted, Recipe, Training
from hmltc.models.blending import fit_weights
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.encoder.neighbours import StoredPapers
from hmltc.models.encoder.scorer import FORMAT_VERSION, WEIGHTS, Blend, DenseHead, EncoderScorer
from hmltc.models.fast.fast_recipe import FastRecipe
from hmltc.models.plan import Fit, FitContext
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors

_READ_PAPERS = 8192
_SECONDS_PER_WEIGHT = 1.5e-10  # of the head, for one paper in one epoch
_BYTES_PER_PAPER = 4000  # its text and its vector
_ENCODER_MEMORY = 0.8e9
_USUAL_WIDTH = 384

DEFAULT_BLEND = Blend(fast=0.3, head=0.3, neighbours=0.4, sharpness=14.0)
_SHARPNESSES = (5.0, 10.0, 14.0, 20.0, 28.0)
_CELLS = 1_500_000
_LEAST_PAPERS = 200  # With this many dev papers, their choice and the default count the same.


class EncoderRecipe(Recipe):
    """A frozen sentence encoder, read by a small network and by nearest neighbours, and blended with `fast`."""

    name: ClassVar[str] = "encoder"

    pretrained: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    encoding: EncoderSettings = Field(default_factory=EncoderSettings)
    width: int = Field(512, ge=2, le=8192)
    epochs: float | None = Field(None, gt=0)
    stored_papers: int = Field(100_000, ge=1)
    fast: FastRecipe = Field(default_factory=FastRecipe)

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        return {"pretrained": self.encoding.identify(self.pretrained)}

    def estimate(self, size: CorpusSize) -> Cost:
        weights = self.width * (_USUAL_WIDTH + size.topics)
        seconds = self.encoding.seconds(size.labelled, size.words_per_paper)
        seconds += self._epochs(size.labelled) * size.labelled * weights * _SECONDS_PER_WEIGHT
        memory = BASE_MEMORY + _ENCODER_MEMORY + _BYTES_PER_PAPER * size.labelled + 16 * weights
        return Cost(seconds, memory).then(self.fast.estimate(size))

    def fit(self, job: Training) -> Fitted:
        train = job.corpus.labelled("train")
        dev = job.corpus.labelled("dev")
        if not len(train):
            raise InputError(
                f"{job.corpus.folder} has no labelled training papers. Add some, or use --recipe weak, which "
                "learns from the topics' names and takes `pretrained` too."
            )
        vectors = SentenceVectors.prepare(self.pretrained, self.encoding, job.work, "use --recipe fast")
        encoded = vectors.for_corpus(job, train, dev).train
        targets = sparse.vstack([batch for _, batch in train.examples(_READ_PAPERS)], "csr")
        head = self._learn_head(
            job, encoded, targets, fingerprint(train.fingerprint, vectors.encoder.description)
        )
        fast_settings = self.fast.model_copy(update={"seed": (self.seed + self.fast.seed) % 2**31})
        fast, fast_details = fast_settings.learn(job, train, dev)

        kept = train.head(self.stored_papers)
        terms = fast.vocabulary.vectors_in_batches(kept)
        stored = StoredPapers(kept.ids, encoded[: len(kept)], terms, targets[: len(kept)])
        scorer = EncoderScorer(vectors, fast, head, stored, DEFAULT_BLEND)
        with progress.task("Blending"):
            blend = choose_blend(scorer, dev)
        details = fast_details | {f"blend_{name}": value for name, value in asdict(blend).items()}
        details["precision"] = vectors.encoder.precision
        return Fitted(replace(scorer, blend=blend), train, dev, details=details)

    def _epochs(self, papers: int) -> float:
        return self.epochs or float(np.clip(1500 / math.sqrt(max(1, papers)), 4, 30))

    def _learn_head(
        self, job: Training, vectors: np.ndarray, targets: sparse.csr_array, key: str
    ) -> DenseHead:
        examples = job.work / f"examples-{key}.safetensors"
        save_arrays(examples, {"vectors": vectors, **sparse_arrays(targets, "targets.")})
        schedule = (self.width, self._epochs(len(vectors)), self.seed)
        fit = Fit(
            "head",
            partial(_learn_on_worker, examples, *schedule),
            [FORMAT_VERSION, key, schedule],
            small=True,
        )
        return DenseHead(**load_arrays(job.run([fit])[fit.name].folder / WEIGHTS))


def _learn_on_worker(
    examples: Location, width: int, epochs: float, seed: int, context: FitContext
) -> dict[str, float]:
    from hmltc.models.encoder.learn import learn_head  # Only the worker that fits needs torch.

    return learn_head(examples, width, epochs, seed, context)


def choose_blend(scorer: EncoderScorer, dev: Selection) -> Blend:
    """The blend with the least log loss, shrunk toward the default when papers are few."""
    if not len(dev):
        return DEFAULT_BLEND
    trained = scorer.fast.trained
    papers, targets = next(dev.examples(max(_LEAST_PAPERS, _CELLS // len(trained))))
    truth = targets.toarray()[:, trained] > 0
    outputs = scorer.part_outputs(papers, scorer.encode(papers))
    fits = {}
    for sharpness in _SHARPNESSES:
        fits[sharpness] = fit_weights(
            [part[:, trained] for part in scorer.part_scores(outputs, sharpness)], truth
        )
    best = min(fits, key=lambda sharpness: fits[sharpness].loss)
    trust = len(papers) / (len(papers) + _LEAST_PAPERS)
    chosen = np.array([*fits[best].weights, best])
    default = np.array([*DEFAULT_BLEND.weights, DEFAULT_BLEND.sharpness])
    return Blend(*(trust * chosen + (1 - trust) * default).round(3).tolist())
