"""From scores to topics. `predict` and the index both decide here.

A scorer's output is calibrated. `Decider.prune` or `prune_dense` keeps each paper's candidates as sparse
`Scores`, which an index stores. A `Policy` turns them into `Decisions`, and `to_rows` those into rows.
"""

from hmltc.features.csr import row_numbers
from hmltc.scoring.decisions.calibration import Calibration
from hmltc.scoring.decisions.candidates import CANDIDATE, pack, read_candidates, unpack
from hmltc.scoring.decisions.decider import (
    FLOOR,
    KEPT_PLACES,
    LONGEST_RANKING,
    RANKING_LENGTH,
    STATUSES,
    Decider,
    Decisions,
    Status,
)
from hmltc.scoring.decisions.hierarchy import most_specific, with_ancestors
from hmltc.scoring.decisions.policy import Policy
from hmltc.scoring.decisions.promise import Promise, precision_interval
from hmltc.scoring.decisions.rows import ROWS, to_rows
from hmltc.scoring.decisions.scores import Scores
from hmltc.scoring.decisions.succession import Succession, SuccessionSummary, successors
from hmltc.scoring.decisions.thresholds import tune_thresholds

__all__ = [
    "CANDIDATE",
    "FLOOR",
    "KEPT_PLACES",
    "LONGEST_RANKING",
    "RANKING_LENGTH",
    "ROWS",
    "STATUSES",
    "Calibration",
    "Decider",
    "Decisions",
    "Policy",
    "Promise",
    "Scores",
    "Status",
    "Succession",
    "SuccessionSummary",
    "most_specific",
    "pack",
    "precision_interval",
    "read_candidates",
    "row_numbers",
    "successors",
    "to_rows",
    "tune_thresholds",
    "unpack",
    "with_ancestors",
]
