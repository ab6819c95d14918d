"""The table of recipes and the table of scorers. Each is imported only when it is used."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from hmltc.core.errors import InputError, UsageError, choices_hint
from hmltc.core.storage import Location
from hmltc.models.base import Recipe, Scorer, SparseScorer

RECIPES = {
    "fast": "hmltc.models.fast.fast_recipe:FastRecipe",
    "fast-concepts": "hmltc.models.fast.concepts:FastConceptsRecipe",
    "wide": "hmltc.models.wide.wide_recipe:WideRecipe",
    "encoder": "hmltc.models.encoder.encoder_recipe:EncoderRecipe",
    "weak": "hmltc.models.weak.weak_recipe:WeakRecipe",
    "hiercon": "hmltc.models.hiercon.hiercon_recipe:HierConRecipe",
    "scihtc": "hmltc.models.scihtc.scihtc_recipe:SciHtcRecipe",
    "svm": "hmltc.models.svm:SvmRecipe",
    "unec": "hmltc.models.unec:UnecRecipe",
    "weshclass": "hmltc.models.weshclass.weshclass_recipe:WeshClassRecipe",
    "dataless": "hmltc.models.dataless.dataless_recipe:DatalessRecipe",
    "ensemble": "hmltc.models.classifier.ensemble_recipe:EnsembleRecipe",
    "student": "hmltc.models.classifier.student:StudentRecipe",
}
SCORERS = {
    "encoder": "hmltc.models.encoder.scorer:EncoderScorer",
    "ensemble": "hmltc.models.classifier.ensemble:EnsembleScorer",
    "fast": "hmltc.models.term_model.scorer:FastScorer",
    "fast-concepts": "hmltc.models.fast.concepts:FastConceptsScorer",
    "hiercon": "hmltc.models.hiercon.scorer:HierConScorer",
    "scihtc": "hmltc.models.scihtc.scorer:SciHtcScorer",
    "svm": "hmltc.models.svm:SvmScorer",
    "unec": "hmltc.models.unec:UnecScorer",
    "weshclass": "hmltc.models.weshclass.scorer:WeshClassScorer",
    "dataless": "hmltc.models.dataless.scorer:DatalessScorer",
    "wide": "hmltc.models.wide.scorer:WideScorer",
    "wide-pretrained": "hmltc.models.wide.scorer:PretrainedWideScorer",
}


def recipe_class(name: str) -> type[Recipe]:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. {choices_hint(name, ['auto', *RECIPES])}")
    return resolve_name(RECIPES[name])


def make_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    return recipe_class(name).parse(settings, f"the recipe {name!r}")


def scorer_class(kind: str, where: object = "The model") -> type[Scorer] | type[SparseScorer]:
    if kind not in SCORERS:
        raise InputError(f"{where} is of the kind {kind!r}, which this release does not know. Upgrade hmltc.")
    return resolve_name(SCORERS[kind])


def load_scorer(kind: str, folder: Location) -> Scorer | SparseScorer:
    return scorer_class(kind, f"The model in {folder}").load(folder)
