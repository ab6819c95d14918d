"""The table of recipes and the table of scorers. Each is imported only when it is used."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from hmltc.errors import InputError, UsageError, choices_hint
from hmltc.models.base import Recipe, Scorer
from hmltc.storage import Location

RECIPES = {
    "ensemble": "hmltc.classifier.ensemble:EnsembleRecipe",
    "student": "hmltc.classifier.student:StudentRecipe",
    "fast": "hmltc.models.fast.recipe:FastRecipe",
    "fast-concepts": "hmltc.models.fast.concepts:FastConceptsRecipe",
    "weak": "hmltc.models.weak.recipe:WeakRecipe",
    "hiercon": "hmltc.models.hiercon.recipe:HierConRecipe",
    "scihtc": "hmltc.models.scihtc.recipe:SciHtcRecipe",
    "svm": "hmltc.models.svm:SvmRecipe",
    "unec": "hmltc.models.unec:UnecRecipe",
}
SCORERS = {
    "ensemble": "hmltc.classifier.ensemble:EnsembleScorer",
    "fast": "hmltc.models.fast.scorer:FastScorer",
    "fast-concepts": "hmltc.models.fast.concepts:FastConceptsScorer",
    "hiercon": "hmltc.models.hiercon.scorer:HierConScorer",
    "scihtc": "hmltc.models.scihtc.scorer:SciHtcScorer",
    "svm": "hmltc.models.svm:SvmScorer",
    "unec": "hmltc.models.unec:UnecScorer",
}


def make_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. {choices_hint(name, ['auto', *RECIPES])}")
    return resolve_name(RECIPES[name]).parse(settings, f"the recipe {name!r}")


def load_scorer(kind: str, folder: Location) -> Scorer:
    if kind not in SCORERS:
        raise InputError(f"{folder} holds a {kind!r} model, which this release does not know. Upgrade hmltc.")
    return resolve_name(SCORERS[kind]).load(folder)
