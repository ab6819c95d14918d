"""Counting the training papers' metadata, and learning on dev papers how far to trust it.

The counts hold no dev paper, so no paper sees its own labels through its authors. The first half of the dev
papers fits the correction, and the second half measures what each field gains.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.special import expit

from hmltc.core.tasks import Emitted, Grouped
from hmltc.data.papers import Papers
from hmltc.features.label_counts import LabelCounts
from hmltc.features.metadata import FieldKeys
from hmltc.models.base import Examples, Training, batch_size
from hmltc.models.counting import KeyedRows
from hmltc.models.preprocessing import choose_preprocessor
from hmltc.models.term_model.metadata import (
    SOURCES,
    LogitCorrection,
    MetadataStage,
    stage_keys,
)
from hmltc.models.term_model.metadata_kernels import SOURCE_FEATURES, TEXT_FEATURES
from hmltc.models.term_model.shards import SPARK_PAPERS

log = logging.getLogger(__name__)

_COUNTED_AT_ONCE = 32_768
_PAPERS_PER_GROUP = 100_000
_MOST_BYTES = 200e6  # Past that, the keys with the fewest papers are left out.
_ALL_PAPERS = 1  # a key that every paper has. Those of values are hashes.
_MOST_DEV_PAPERS = 24_000
_USUAL_WEIGHTS = (0.15, 0.35, 0.0, -0.2)  # for `SOURCE_FEATURES`, where there are too few dev papers to tell
_PRECISION = 10.0  # of the Gaussian prior around the first weights
_HIDDEN_UNITS = 16
_PAPERS_FOR_HIDDEN_UNITS = 2000
_FIELD_DROPOUT = 0.15  # so that a record which lacks a field is scored well too
_STEPS = 2000
_BATCH = 1024
_RATE = 0.02


@dataclass(frozen=True)
class _DevCandidates:
    """The candidates of the dev papers that have a known value."""

    features: np.ndarray
    logits: np.ndarray
    truth: np.ndarray
    positives: int  # among all topics of these papers


def count_metadata(job: Training, train: Examples, fields: Sequence[str]) -> MetadataStage:
    """A stage with the usual weights."""
    topics = len(job.taxonomy)
    groups = math.ceil(len(train) / _PAPERS_PER_GROUP)
    preprocessor = choose_preprocessor(job, is_large=len(train) >= SPARK_PAPERS)
    with preprocessor.tasks("Counting metadata") as tasks:
        emit = partial(_emit_counts, fields, groups)
        add = partial(_add_counts, topics, _MOST_BYTES / groups)
        keys, rows = KeyedRows.concat(tasks.regroup(emit, train.parts(), add, groups))
    papers = rows[:, [0]].toarray().ravel()
    by_topic = rows[:, 1:].sorted_indices()
    is_value = keys != _ALL_PAPERS
    counts = LabelCounts(keys[is_value], papers[is_value], by_topic[is_value])
    prior = ((by_topic[~is_value].sum(axis=0) + 0.5) / (len(train) + 1)).astype(np.float32)
    sources = sum(SOURCES[name] for name in fields)
    linear = np.array([0] * len(TEXT_FEATURES) + [*_USUAL_WEIGHTS] * sources, np.float32)
    nothing = np.zeros(0, np.float32)
    correction = LogitCorrection(
        linear, np.zeros(1, np.float32), nothing.reshape(len(linear), 0), nothing, nothing
    )
    return MetadataStage(tuple(fields), counts, prior, correction)


def _emit_counts(fields: Sequence[str], groups: int, part: Examples) -> Iterator[Emitted]:
    """A row for each key: its papers, and then its papers with each topic."""
    for papers, targets in part.examples(_COUNTED_AT_ONCE):
        everyone = FieldKeys(np.full((len(papers), 1), _ALL_PAPERS, np.uint64), np.arange(len(papers) + 1))
        for found in (everyone, *(stage_keys(papers, name) for name in fields)):
            counts = LabelCounts.of(found, targets)
            rows = sparse.hstack([sparse.csr_array(counts.papers[:, None]), counts.topics], "csr")
            yield "counts", KeyedRows(counts.keys, rows).to_table(groups)


def _add_counts(topics: int, max_bytes: float, group: int, grouped: Grouped) -> KeyedRows:
    if not grouped:
        return KeyedRows.empty(1 + topics)
    return KeyedRows.from_table(grouped["counts"], 1 + topics).summed(1 + topics).commonest(max_bytes)


def tune_metadata(
    stage: MetadataStage, text_logits: Callable[[Papers], np.ndarray], dev: Examples, seed: int
) -> tuple[MetadataStage, dict[str, float]]:
    """The fitted stage, and its gains in points of micro-F1: of all fields, and of each beside the others."""
    half = min(len(dev), _MOST_DEV_PAPERS) // 2
    if not half:
        return stage, {}
    fitting, measuring = (_sample(stage, text_logits, *batch) for batch in islice(dev.examples(half), 2))
    if len(fitting.truth):
        units = _HIDDEN_UNITS if half >= _PAPERS_FOR_HIDDEN_UNITS else 0
        stage = replace(stage, correction=_fit(stage, fitting, units, np.random.default_rng(seed)))

    field_of_feature = _field_of_feature(stage.fields)
    whole = _best_f1(measuring, stage.correction(measuring.features))
    text_alone = _best_f1(measuring, 0)
    gains = {"all": whole - text_alone}
    for number, name in enumerate(stage.fields):
        others = measuring.features * (field_of_feature != number)
        gains[name] = whole - (
            _best_f1(measuring, stage.correction(others)) if len(stage.fields) > 1 else text_alone
        )
    points = {name: round(100 * gain, 2) for name, gain in gains.items()}
    by_field = ", ".join(f"{name} {points[name]:+.1f}" for name in stage.fields)
    log.info(
        f"On dev papers that have it, metadata changes F1 by {points['all']:+.1f} points. "
        f"Beside the others: {by_field}."
    )
    return stage, points


def _sample(
    stage: MetadataStage,
    text_logits: Callable[[Papers], np.ndarray],
    papers: Papers,
    targets: sparse.csr_array,
) -> _DevCandidates:
    parts = [
        (np.zeros((0, len(stage.correction.linear)), np.float32), np.zeros(0, np.float32), np.zeros(0, bool))
    ]
    positives = 0
    size = batch_size(targets.shape[1])
    for number, batch in enumerate(papers.batches(size)):
        logits = text_logits(batch)
        is_true = targets[number * size : (number + 1) * size].toarray().ravel() >= 0.5
        for cells, features in stage.candidates(logits, batch):
            parts.append((features.copy(), logits.ravel()[cells], is_true[cells]))
            positives += is_true.reshape(logits.shape)[np.unique(cells // logits.shape[1])].sum()
    features, logits, truth = map(np.concatenate, zip(*parts, strict=True))
    return _DevCandidates(features, logits, truth, positives)


def _field_of_feature(fields: Sequence[str]) -> np.ndarray:
    """The number of each feature's field, or -1 for those of the text."""
    sizes = [len(TEXT_FEATURES), *(len(SOURCE_FEATURES) * SOURCES[name] for name in fields)]
    return np.repeat(np.arange(-1, len(fields)), sizes)


def _fit(
    stage: MetadataStage, sample: _DevCandidates, units: int, rng: np.random.Generator
) -> LogitCorrection:
    """By Adam on the log loss, at a rate that falls to 0. It is too small a fit to send to a worker."""
    inputs = len(stage.correction.linear)
    first = replace(
        stage.correction,
        hidden=rng.normal(0, inputs**-0.5, (inputs, units)).astype(np.float32),
        hidden_bias=np.zeros(units, np.float32),
        output=np.zeros(units, np.float32),
    )
    fitted = LogitCorrection(*(array.copy() for array in vars(first).values()))
    means = {name: np.zeros_like(array) for name, array in vars(first).items()}
    squares = {name: np.zeros_like(array) for name, array in vars(first).items()}
    field_of_feature = _field_of_feature(stage.fields)
    size = min(_BATCH, len(sample.truth))
    for step in range(_STEPS):
        batch = rng.integers(len(sample.truth), size=size)
        is_kept = rng.random((size, len(stage.fields) + 1)) > _FIELD_DROPOUT
        is_kept[:, -1] = True
        features = sample.features[batch] * is_kept[:, field_of_feature]
        errors = (expit(sample.logits[batch] + fitted(features)) - sample.truth[batch]) / size
        hidden = fitted.units(features)
        hidden_errors = errors[:, None] * fitted.output * (hidden > 0)
        gradients = {
            "linear": errors @ features,
            "bias": errors.sum(),
            "hidden": features.T @ hidden_errors,
            "hidden_bias": hidden_errors.sum(axis=0),
            "output": errors @ hidden,
        }
        for name, weights in vars(fitted).items():
            gradient = gradients[name] + _PRECISION / len(sample.truth) * (weights - vars(first)[name])
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            weights -= _RATE * (1 - step / _STEPS) * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return fitted


def _best_f1(sample: _DevCandidates, corrections: np.ndarray | float) -> float:
    """Micro-F1 at the best threshold."""
    hits = np.cumsum(sample.truth[np.argsort(-(sample.logits + corrections))])
    return float((2 * hits / (np.arange(1, len(hits) + 1) + sample.positives)).max(initial=0))
