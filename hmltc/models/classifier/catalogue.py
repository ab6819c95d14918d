"""Every recipe and scorer: those of `models.catalogue`, and those that are built on whole trained models."""

from collections.abc import Mapping
from typing import Any

from hmltc.core.errors import UsageError, choices_hint
from hmltc.models import catalogue
from hmltc.models.base import Recipe
from hmltc.models.classifier.ensemble import EnsembleScorer

RECIPE_NAMES = ("ensemble", "student", *catalogue.RECIPES)
SCORER_KINDS = (EnsembleScorer.kind, *catalogue.SCORERS)


def recipe_class(name: str) -> type[Recipe]:
    """Imports the recipe, which may take a while."""
    if name == "ensemble":
        from hmltc.models.classifier.ensemble_recipe import EnsembleRecipe

        return EnsembleRecipe
    if name == "student":
        from hmltc.models.classifier.student import StudentRecipe

        return StudentRecipe
    if name not in RECIPE_NAMES:
        raise UsageError(f"There is no recipe {name!r}. {choices_hint(name, ['auto', *RECIPE_NAMES])}")
    return catalogue.recipe_class(name)


def make_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    return recipe_class(name).parse(settings, f"the recipe {name!r}")


def scorer_class(kind: str) -> type:
    return EnsembleScorer if kind == EnsembleScorer.kind else catalogue.scorer_class(kind)
