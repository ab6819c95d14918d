"""Whether papers are like those that a model learned from: one by one, and a run's papers together.

A model's `Profile` gives each paper's `Signals`. Their `DriftSums` add up across tasks, and `drift_report`
sets the total against that of the model's dev papers.
"""

from hmltc.scoring.drift.profile import PROFILE, Profile, load_profile
from hmltc.scoring.drift.signals import Signals
from hmltc.scoring.drift.sums import DriftSums
from hmltc.scoring.drift.verdict import DriftReport, drift_metrics, drift_report

__all__ = [
    "PROFILE",
    "DriftReport",
    "DriftSums",
    "Profile",
    "Signals",
    "drift_metrics",
    "drift_report",
    "load_profile",
]
