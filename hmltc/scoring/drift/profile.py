"""What a model keeps of the papers that it learned from and was tuned on."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hmltc.core.arrays import load_versioned, save_versioned
from hmltc.core.storage import Location
from hmltc.scoring.decisions import Scores
from hmltc.scoring.drift.cut import FamiliarityCut
from hmltc.scoring.drift.lexicon import Lexicon, WordFigures
from hmltc.scoring.drift.signals import Signals
from hmltc.scoring.drift.sums import DriftSums

PROFILE = "profile.safetensors"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Profile:
    lexicon: Lexicon
    cut: FamiliarityCut
    # Its `papers` and `topics` are of whole dev papers. Its `moments` also cover shortened copies of them
    # and, for the measures of words, perhaps training papers.
    baseline: DriftSums

    def signals(self, scores: Scores, figures: WordFigures, lacks_metadata: np.ndarray) -> Signals:
        """A model is less sure of a paper without the metadata that it reads. That is no sign of drift."""
        signals = Signals.of(scores, figures, self.cut.is_familiar(figures))
        signals.records["confidence"][lacks_metadata] = np.nan
        return signals

    def save(self, folder: Location) -> None:
        arrays = {
            "words.keys": self.lexicon.keys,
            "words.weights": self.lexicon.weights,
            "words.counts": self.lexicon.counts,
            "words.papers": np.asarray(self.lexicon.papers),
            "words.tokeniser": np.asarray(self.lexicon.tokeniser),
            "cut.lengths": self.cut.lengths,
            "cut.typicalities": self.cut.typicalities,
            "baseline.papers": np.asarray(self.baseline.papers),
            "baseline.moments": self.baseline.moments,
            "baseline.topics": np.array(sorted(self.baseline.topics.items()), np.int64).reshape(-1, 2),
        }
        save_versioned(folder / PROFILE, FORMAT_VERSION, arrays)


def load_profile(folder: Location) -> Profile | None:
    """None for a model of release 0.1.0, and for one that learned from too few texts to have a profile."""
    if not (folder / PROFILE).exists():
        return None
    arrays = load_versioned(folder / PROFILE, FORMAT_VERSION)
    lexicon = Lexicon(
        arrays["words.keys"],
        arrays["words.weights"],
        arrays["words.counts"],
        arrays["words.papers"].item(),
        int(arrays.get("words.tokeniser", 1)),  # Format 1 knew only the first.
    )
    cut = FamiliarityCut(arrays["cut.lengths"], arrays["cut.typicalities"])
    topics = Counter(dict(arrays["baseline.topics"].tolist()))
    baseline = DriftSums(arrays["baseline.papers"].item(), arrays["baseline.moments"], topics)
    return Profile(lexicon, cut, baseline)
