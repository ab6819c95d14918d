"""Choosing a recipe: by name, from a file, or by what the corpus has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hmltc.commands.training.auto import AUTO_RECIPES, suggest_recipes
from hmltc.core.errors import UsageError
from hmltc.core.settings import overlay, read_toml
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Recipe
from hmltc.models.catalogue import make_recipe
from hmltc.tracking.models import fetch_model, is_mlflow_uri

AUTO = "auto"

Fetch = Callable[[str], Location]
"""Gives the folder of the model at an MLflow URI."""


@dataclass(frozen=True)
class RecipeChoice:
    recipe: Recipe
    reason: str = ""  # if the choice was hmltc's


def choose_recipe(
    name: str, changes: Mapping[str, Any], corpus: Corpus, fetch: Fetch = fetch_model
) -> RecipeChoice:
    """`name` is a recipe's, a TOML file's, or `auto`. `changes` overrule a file's settings."""
    name, settings = _read_recipe(name, changes)
    settings = {key: _with_models_fetched(value, fetch) for key, value in settings.items()}
    if name == AUTO:
        return _choose_automatically(settings, corpus)
    return RecipeChoice(make_recipe(name, settings))


def check_recipe(name: str, changes: Mapping[str, Any]) -> None:
    """Check settings before there is a corpus. With `auto`, they must suit a recipe that it may pick."""
    name, settings = _read_recipe(name, changes)
    candidates = AUTO_RECIPES if name == AUTO else (name,)
    faults = []
    for candidate in candidates:
        try:
            make_recipe(candidate, settings)
            return
        except UsageError as fault:
            faults.append(fault)
    raise faults[0]


def _choose_automatically(settings: Mapping[str, Any], corpus: Corpus) -> RecipeChoice:
    """The best recipe that takes these settings."""
    best, *others = suggest_recipes(corpus)
    try:
        return RecipeChoice(make_recipe(best.recipe, settings), best.reason)
    except UsageError as error:
        fault = error
    for other in others:
        try:
            recipe = make_recipe(other.recipe, settings)
        except UsageError:
            continue
        aside = f"{best.recipe} would suit this corpus better, but does not take them"
        return RecipeChoice(recipe, f"the settings are for it ({aside})")
    raise UsageError(
        f"{fault}\nauto chose {best.recipe}, since {best.reason}. To choose another, use --recipe."
    )


def _read_recipe(name: str, changes: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A recipe file is TOML: `recipe = "NAME"`, then that recipe's settings."""
    if not name.endswith(".toml"):
        return name, overlay({}, changes)
    settings = read_toml(Location.of(name))
    recipe = settings.pop("recipe", None)
    if not isinstance(recipe, str):
        raise UsageError(f'{name} does not name its recipe. Begin it with a line such as recipe = "fast".')
    return recipe, overlay(settings, changes)


def _with_models_fetched(value: Any, fetch: Fetch) -> Any:
    """A setting may name other models by MLflow URI. The recipe gets their folders."""
    if isinstance(value, list):
        return [_with_models_fetched(item, fetch) for item in value]
    return str(fetch(value)) if is_mlflow_uri(value) else value
