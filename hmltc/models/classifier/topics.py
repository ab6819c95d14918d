"""All of a model but its scorer: the taxonomy, and what training found out about each topic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmltc.core.arrays import load_arrays, load_versioned, save_arrays, save_versioned
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy, save_taxonomy
from hmltc.scoring.decisions import Calibration, Decider
from hmltc.scoring.decisions.estimates import Estimates

_ARRAYS = "topics.safetensors"
_CALIBRATION = ("slope", "intercept", "curve")  # Formats 1 and 2 have no curve.
_ESTIMATES = "estimates.safetensors"
_ESTIMATES_VERSION = 1


@dataclass(frozen=True)
class TopicFacts:
    """Arrays in the taxonomy's columns."""

    thresholds: np.ndarray
    trained: np.ndarray  # whether the model can give the topic
    is_place: np.ndarray  # whether it may stand in a ranking
    training_papers: np.ndarray  # under it
    own_papers: np.ndarray  # the training papers that have it as a label
    own_labels: bool = False  # whether scores are probabilities of being a label, as a sparse scorer's are


class ModelTopics(NamedTuple):
    taxonomy: Taxonomy
    facts: TopicFacts
    calibration: Calibration
    estimates: Estimates | None = None
    text_calibration: Calibration | None = None

    @property
    def decider(self) -> Decider:
        is_calibrated = self.estimates is not None or not self.calibration.is_identity
        return Decider(
            self.taxonomy, self.facts.thresholds, self.facts.own_labels, is_calibrated, self.estimates
        )


def save_topics(folder: Location, topics: ModelTopics) -> None:
    save_taxonomy(folder, topics.taxonomy)
    arrays = vars(topics.facts) | vars(topics.calibration)
    if topics.text_calibration:
        arrays |= {f"text_{name}": values for name, values in vars(topics.text_calibration).items()}
    save_arrays(folder / _ARRAYS, arrays)
    if topics.estimates:
        save_versioned(folder / _ESTIMATES, _ESTIMATES_VERSION, topics.estimates.to_arrays())


def load_topics(folder: Location) -> ModelTopics:
    """Much quicker than loading the whole model, and enough to decide on stored scores."""
    arrays = load_arrays(folder / _ARRAYS)
    facts = TopicFacts(
        thresholds=arrays["thresholds"],
        trained=arrays["trained"],
        is_place=arrays["is_place"],
        training_papers=arrays["training_papers"],
        # Format 1 has neither of these.
        own_papers=arrays.get("own_papers", arrays["training_papers"]),
        own_labels=bool(arrays.get("own_labels", False)),
    )
    estimates = None
    if (folder / _ESTIMATES).exists():
        estimates = Estimates.from_arrays(load_versioned(folder / _ESTIMATES, _ESTIMATES_VERSION))
    calibration = Calibration(**{name: arrays[name] for name in _CALIBRATION if name in arrays})
    text_calibration = None
    if "text_slope" in arrays:
        text_calibration = Calibration(**{name: arrays[f"text_{name}"] for name in _CALIBRATION})
    return ModelTopics(open_taxonomy(folder), facts, calibration, estimates, text_calibration)
