"""The parts of explanations that the manual shows, under the names that it shows."""

import sys

from hmltc.scoring.explanations import concept_tables, contributions, reasons

__all__ = ["concept_tables", "contributions", "reasons"]

# So that `from hmltc.explanations.reasons import GivesReasons` finds the module.
sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})
