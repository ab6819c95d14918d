"""Vectors for any texts: from the cache where it has them, and otherwise from the encoder, here or on workers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol, Self, cast, runtime_checkable

import numpy as np
import pyarrow as pa

from hmltc.core import progress
from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers, rebatch
from hmltc.models.base import Training
from hmltc.models.plan import Fit, FitContext
from hmltc.models.sentences.cache import VectorCache, cache_is_named
from hmltc.models.sentences.encoder import DESCRIPTION, SentenceEncoder, paper_texts
from hmltc.models.sentences.settings import EncoderSettings, Precision

_CHUNK_TEXTS = 256
SHARD_TEXTS = 2000  # Fewer than this are encoded sooner than workers start.
_MOST_SHARDS = 64
_READ_PAPERS = 8192
_DEV_PAPERS = 200_000  # Tuning reads no more, unless the taxonomy is tiny.
_PRECISIONS: tuple[Precision, ...] = ("float32", "bfloat16", "int8")
_VECTORS = "vectors.safetensors"


class CorpusVectors(NamedTuple):
    """Float16 rows, since a large corpus's are held whole."""

    train: np.ndarray
    others: np.ndarray


@dataclass(frozen=True)
class SentenceVectors:
    encoder: SentenceEncoder

    @classmethod
    def prepare(cls, name: str, settings: EncoderSettings, work: Location, alternative: str) -> Self:
        """Pack the pretrained model into `work`, unless an earlier run did.

        `alternative` ends the error for a model that cannot be loaded, as in "leave it out".
        """
        folder = work / f"encoder-{fingerprint(settings.identify(name), settings.model_dump())}"
        if not (folder / DESCRIPTION).exists():
            from hmltc.models.sentences.packing import pack  # Only packing always needs torch.

            pack(settings, name, folder, alternative)
        return cls(SentenceEncoder.open(folder))

    @classmethod
    def load(cls, folder: Location) -> Self:
        encoder = SentenceEncoder.open(folder)
        encoder.embed([""])  # Reads the weights now, since a model's folder may be replaced while it serves.
        return cls(encoder)

    def save(self, folder: Location) -> None:
        self.encoder.folder.copy_to(folder)

    def for_scoring(self, texts: Sequence[str]) -> np.ndarray:
        """Float32 texts × width. A whole collection would fill a disk, so only a cache that the user named grows."""
        vectors, missing = self._cached(texts)
        if missing:
            computed = self.encoder.embed(list(missing))
            _fill(vectors, missing, list(missing), computed)
            if cache_is_named():
                self._cache(self.encoder.precision).write(list(missing), computed)
        return vectors.astype(np.float32)

    def for_training(self, texts: Sequence[str], job: Training | None = None) -> np.ndarray:
        """Float32 texts × width, which the cache then has. With a job, its workers encode what is missing."""
        return self._encode(texts, job).astype(np.float32)

    def for_corpus(
        self, job: Training, train: Selection, dev: Selection, others: Sequence[str] = ()
    ) -> CorpusVectors:
        """The dev papers are encoded in the same run of the workers, and tuning finds them in the cache."""
        texts = list(others)
        for papers in train.batches(_READ_PAPERS):
            texts += paper_texts(papers)
        vectors = self._encode(texts + paper_texts(dev.head(_DEV_PAPERS)), job)
        return CorpusVectors(vectors[len(others) : len(texts)], vectors[: len(others)])

    def encode_ahead(self, job: Training, papers: Iterable[Papers]) -> None:
        """Have the workers put these papers in the cache, so that scoring them here is quick."""
        for batch in rebatch(papers, SHARD_TEXTS * _MOST_SHARDS):
            self._encode(paper_texts(batch), job)

    def _encode(self, texts: Sequence[str], job: Training | None) -> np.ndarray:
        vectors, missing = self._cached(texts)
        if job is not None and len(missing) > SHARD_TEXTS:
            self._encode_on_workers(vectors, missing, job)
        elif missing:
            self._encode_here(vectors, missing)
        return vectors

    def _cache(self, precision: Precision) -> VectorCache:
        return VectorCache.of(self.encoder.cache_key(precision), self.encoder.width)

    def _cached(self, texts: Sequence[str]) -> tuple[np.ndarray, dict[str, list[int]]]:
        """The vectors that the cache has, and the rows of each text that it lacks."""
        vectors, is_found = self._cache(self.encoder.precision).read(texts)
        if self.encoder.description["precision"] == "auto":  # Workers may have had a GPU, or other CPUs.
            for precision in _PRECISIONS:
                rows = np.flatnonzero(~is_found).tolist()
                if rows and precision != self.encoder.precision:
                    vectors[rows], is_found[rows] = self._cache(precision).read([texts[row] for row in rows])
        missing: dict[str, list[int]] = {}
        for row in np.flatnonzero(~is_found).tolist():
            missing.setdefault(texts[row], []).append(row)
        return vectors, missing

    def _encode_here(self, vectors: np.ndarray, missing: dict[str, list[int]]) -> None:
        with progress.task("Encoding", len(missing)) as task:
            for chunk in _split(list(missing), _CHUNK_TEXTS):
                computed = self.encoder.embed(chunk)
                self._cache(self.encoder.precision).write(chunk, computed)
                _fill(vectors, missing, chunk, computed)
                task.advance(len(chunk))

    def _encode_on_workers(self, vectors: np.ndarray, missing: dict[str, list[int]], job: Training) -> None:
        """Only the driver opens the cache, so it need not be where the workers can reach it."""
        shards = _split(list(missing), max(SHARD_TEXTS, math.ceil(len(missing) / _MOST_SHARDS)))
        fits = []
        for number, shard in enumerate(shards, 1):
            key = fingerprint(self.encoder.description, shard)
            file = job.work / f"texts-{key}.parquet"
            file.write_table(pa.table({"text": shard}))
            work = partial(_encode_shard, replace(self.encoder), file)
            fits.append(Fit(f"encode-{number}", work, key, small=True))
        done = job.run(fits)
        for fit, shard in zip(fits, shards, strict=True):
            # A worker may have another precision than the driver, as when only the workers have GPUs.
            ((precision, computed),) = load_arrays(done[fit.name].folder / _VECTORS).items()
            self._cache(cast(Precision, precision)).write(shard, computed)
            _fill(vectors, missing, shard, computed)


@runtime_checkable
class ReadsVectors(Protocol):
    """A scorer that runs a sentence encoder."""

    @property
    def vectors(self) -> SentenceVectors: ...


def _split(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _fill(vectors: np.ndarray, rows: dict[str, list[int]], texts: list[str], computed: np.ndarray) -> None:
    for text, vector in zip(texts, computed, strict=True):
        vectors[rows[text]] = vector


def _encode_shard(encoder: SentenceEncoder, file: Location, context: FitContext) -> dict[str, float]:
    texts = file.read_table()["text"].to_pylist()
    chunks = _split(texts, _CHUNK_TEXTS)
    parts = []
    for chunk in chunks:
        parts.append(encoder.embed(chunk))
        context.report(len(parts) / len(chunks))
    save_arrays(context.out / _VECTORS, {encoder.precision: np.concatenate(parts)})
    return {"texts": len(texts)}
