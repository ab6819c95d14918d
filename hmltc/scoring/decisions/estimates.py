"""What dev papers show of a model's direct topics: how likely each is, and how complete a paper's are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from hmltc.core.arrays import sparse_arrays, sparse_from
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import row_numbers, values_at
from hmltc.features.logistic import fit_logistic
from hmltc.scoring.decisions.scores import SCORE_DECIMALS, Scores, is_above_floor

# The recall model learns from the direct topics at each of these, so that it serves any policy.
_RECALL_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)


@dataclass(frozen=True)
class DevSample:
    """Dev papers, each scored under a calibration that was fitted without it."""

    scores: Scores
    labels: sparse.csr_array  # as given, with no ancestors added


@dataclass(frozen=True)
class OwnLabelModel:
    """For a dense scorer: how likely a paper that lies under a broad topic is to have that very topic as a label.

    It is a logistic regression on how often training papers do, and on what the narrower topics leave over.
    """

    log_odds: np.ndarray  # for each topic, among the training papers under it; infinite for a leaf
    weights: np.ndarray

    @classmethod
    def fit(
        cls, samples: Sequence[DevSample], taxonomy: Taxonomy, papers: np.ndarray, own_papers: np.ndarray
    ) -> Self:
        log_odds = np.log((own_papers + 0.5) / (papers - own_papers + 0.5))
        log_odds = np.where(taxonomy.is_leaf, np.inf, log_odds).astype(np.float32)
        inputs = []
        targets = []
        for sample in samples:
            matrix = sample.scores.probabilities
            cells = (row_numbers(matrix), matrix.indices)
            is_under = values_at(taxonomy.closed(sample.labels), *cells)
            entries = np.flatnonzero(is_under & ~taxonomy.is_leaf[matrix.indices] & is_above_floor(matrix))
            inputs.append(_own_label_features(sample.scores, entries, log_odds))
            targets.append(values_at(sample.labels, *cells)[entries])
        return cls(log_odds, _fit(np.hstack(inputs), np.concatenate(targets)))

    def direct_scores(self, scores: Scores) -> np.ndarray:
        direct_scores = scores.probabilities.data.copy()
        broad = np.flatnonzero(np.isfinite(self.log_odds)[scores.probabilities.indices])
        direct_scores[broad] *= _predict(self.weights, _own_label_features(scores, broad, self.log_odds))
        return direct_scores


def _own_label_features(scores: Scores, entries: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    probabilities = scores.probabilities.data[entries]
    left_over = (scores.rank_scores[entries] / probabilities.clip(min=1e-6)).clip(-1, 1)
    prior = log_odds[scores.probabilities.indices[entries]]
    return np.stack([prior, np.ones_like(prior), left_over, left_over.clip(min=0) ** 2, probabilities])


@dataclass(frozen=True)
class RecallModel:
    """The share of a paper's labels that its direct topics hold, by a logistic regression on sums of scores.

    Toepfer and Seifert (2018) estimate the same for ZBW's Qualle, from the text's length and the scores.
    """

    weights: np.ndarray

    @classmethod
    def fit(cls, samples: Sequence[DevSample]) -> Self:
        """The samples must have their direct scores."""
        inputs = []
        targets = []
        for sample in samples:
            scores = sample.scores
            assert scores.direct_scores is not None
            rows = row_numbers(scores.probabilities)
            is_label = values_at(sample.labels, rows, scores.probabilities.indices)
            labels = sample.labels.sum(axis=1).clip(min=1)
            for threshold in _RECALL_THRESHOLDS:
                is_direct = scores.direct_scores >= threshold
                features, has_topic = _recall_features(scores, is_direct)
                recalls = np.bincount(rows[is_direct & is_label], minlength=len(scores)) / labels
                inputs.append(features)
                targets.append(recalls[has_topic])
        return cls(_fit(np.hstack(inputs), np.concatenate(targets)))

    def expected_recall(self, scores: Scores, is_direct: np.ndarray) -> np.ndarray:
        """For each paper, if it gets the marked entries. Rounded as a row shows it."""
        features, has_topic = _recall_features(scores, is_direct)
        expected = np.zeros(len(scores))
        expected[has_topic] = _predict(self.weights, features)
        return expected.round(SCORE_DECIMALS)


def _recall_features(scores: Scores, is_direct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features × the papers that have a direct topic, and which papers those are."""
    assert scores.direct_scores is not None
    rows = row_numbers(scores.probabilities)
    is_left_out = is_above_floor(scores.probabilities) & ~is_direct
    given = np.bincount(rows[is_direct], minlength=len(scores))
    has_topic = given > 0

    def sums(is_counted: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(rows[is_counted], values[is_counted], len(scores))[has_topic]

    # The numbers of labels that the scores expect among the direct topics, and among the other candidates.
    found = sums(is_direct, scores.direct_scores) + 0.01
    missed = sums(is_left_out, scores.direct_scores) + 0.05
    log_found = np.log(found)
    log_missed = np.log(missed)
    features = [
        log_found - log_missed,
        np.ones_like(found),
        log_found,
        np.log(given[has_topic]),
        log_missed**2,
        log_found**2,
        log_found * log_missed,
    ]
    return np.stack(features), has_topic


@dataclass(frozen=True)
class Estimates:
    """All that a model keeps of its dev papers for `direct_scores`, `expected_recall` and `--precision`."""

    own_labels: OwnLabelModel | None  # None for a sparse scorer, whose scores are those of own labels already
    recall: RecallModel
    # With their direct scores. A model that reads metadata has a second, of the same papers without it.
    samples: tuple[DevSample, ...]
    titles: DevSample | None = None  # dev papers cut to their titles, if few of them are bare titles

    @classmethod
    def fit(
        cls, samples: Sequence[DevSample], own_labels: OwnLabelModel | None, titles: DevSample | None = None
    ) -> Self:
        def kept(sample: DevSample) -> DevSample:
            scores = sample.scores.select(is_above_floor(sample.scores.probabilities))
            direct_scores = own_labels.direct_scores(scores) if own_labels else scores.probabilities.data
            return DevSample(replace(scores, direct_scores=direct_scores), sample.labels)

        whole = tuple(map(kept, samples))
        return cls(own_labels, RecallModel.fit(whole), whole, kept(titles) if titles else None)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"recall.weights": self.recall.weights, "samples": np.asarray(len(self.samples))}
        if self.own_labels:
            arrays["own_labels.log_odds"] = self.own_labels.log_odds
            arrays["own_labels.weights"] = self.own_labels.weights
        for number, sample in enumerate(self.samples):
            arrays |= _sample_arrays(sample, str(number))
        return arrays | (_sample_arrays(self.titles, "titles") if self.titles else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        own_labels = None
        if "own_labels.weights" in arrays:
            own_labels = OwnLabelModel(arrays["own_labels.log_odds"], arrays["own_labels.weights"])
        samples = tuple(_sample_from(arrays, str(number)) for number in range(arrays["samples"].item()))
        titles = _sample_from(arrays, "titles") if "titles.direct_scores" in arrays else None
        return cls(own_labels, RecallModel(arrays["recall.weights"]), samples, titles)


def _sample_arrays(sample: DevSample, name: str) -> dict[str, np.ndarray]:
    assert sample.scores.direct_scores is not None
    return {
        **sparse_arrays(sample.scores.probabilities, f"{name}.scores."),
        **sparse_arrays(sample.labels, f"{name}.labels."),
        f"{name}.direct_scores": sample.scores.direct_scores,
    }


def _sample_from(arrays: Mapping[str, np.ndarray], name: str) -> DevSample:
    probabilities = sparse_from(arrays, f"{name}.scores.")
    direct_scores = arrays[f"{name}.direct_scores"]
    has_text = np.ones(probabilities.shape[0], dtype=bool)
    # Nothing ranks a sample, so its direct scores stand in for rank scores.
    scores = Scores(probabilities, direct_scores, has_text, direct_scores)
    return DevSample(scores, sparse_from(arrays, f"{name}.labels."))


def _fit(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The first feature is a rough logit, and few examples leave it at that."""
    return fit_logistic(features.T, targets, prior=np.eye(len(features))[0], precision=2)


def _predict(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Summed feature by feature, since the rounding of a matrix product depends on the size of the batch."""
    return expit(sum(weight * feature for weight, feature in zip(weights, features, strict=True)))
