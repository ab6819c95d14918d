"""Moved to `models.catalogue`."""

from hmltc.models.catalogue import SCORERS as SCORER_KINDS  # noqa: F401
from hmltc.models.catalogue import make_recipe, scorer_class  # noqa: F401
