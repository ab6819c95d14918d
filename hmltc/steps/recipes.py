"""Choosing a recipe: by name, from a file, or by what the corpus has."""

from collections.abc import Mapping
from typing import Any

from hmltc.corpus import Corpus
from hmltc.errors import UsageError
from hmltc.models.base import Recipe
from hmltc.models.catalogue import make_recipe
from hmltc.settings import overlay, read_toml
from hmltc.storage import Location


def choose_recipe(name: str, changes: Mapping[str, Any], corpus: Corpus) -> tuple[Recipe, str]:
    """The recipe with its settings, and why it was chosen if the choice was hmltc's."""
    name, settings = _read_recipe(name, changes)
    name, reason = _automatic(corpus) if name == "auto" else (name, "")
    return make_recipe(name, settings), reason


def check_recipe(name: str, changes: Mapping[str, Any]) -> None:
    """Check settings before there is a corpus. With `auto`, they must suit whichever recipe it picks."""
    name, settings = _read_recipe(name, changes)
    make_recipe("fast" if name == "auto" else name, settings)


def _read_recipe(name: str, changes: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A recipe file is TOML: `recipe = "NAME"`, then that recipe's settings."""
    if not name.endswith(".toml"):
        return name, overlay({}, changes)
    settings = read_toml(Location.of(name))
    if not isinstance(settings.get("recipe"), str):
        raise UsageError(f'{name} does not name its recipe. Begin it with a line such as recipe = "fast".')
    return settings.pop("recipe"), overlay(settings, changes)


def _automatic(corpus: Corpus) -> tuple[str, str]:
    return "fast", f"{len(corpus.labelled('train')):,} training papers have labels"
