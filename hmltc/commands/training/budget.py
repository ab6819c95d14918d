"""Saying, before any cluster starts, that a recipe will need hours or more memory than there is."""

import logging

from hmltc.commands.training.auto import RECIPES_FOR_ANY_CORPUS, suggest_recipes
from hmltc.core import machine
from hmltc.core.errors import ClusterError
from hmltc.data.corpus import Corpus
from hmltc.models.base import Recipe
from hmltc.models.catalogue import make_recipe
from hmltc.models.costs import CorpusSize, Cost, concept_mining

log = logging.getLogger(__name__)

_HOUR = 3600


def check_cost(
    recipe: Recipe, corpus: Corpus, *, has_concepts: bool = False, ignore_memory: bool = False
) -> None:
    """Warn of an hour or more. Too little memory is a ClusterError, or with `ignore_memory` a warning."""
    size = CorpusSize.of(corpus)
    cost = recipe.estimate(size)
    if cost is None:
        return
    if recipe.needs_concepts and not has_concepts:
        cost = concept_mining(size).then(cost)
    memory = machine.memory()
    if _is_affordable(cost, memory):
        return
    subject = f"For {size.papers:,} papers and {size.topics:,} topics, {recipe.name} with these settings"
    advice = _advice(cost, corpus, size, memory)
    if cost.memory > memory:
        needed = f"{subject} needs about {_gigabytes(cost.memory)} of memory"
        problem = f"{needed}, and this machine has {_gigabytes(memory)}. {advice}"
        if not ignore_memory:
            raise ClusterError(
                f"{problem} To go on regardless, as on a cluster that has more, add --ignore-memory."
            )
        log.warning("%s", problem)
    if cost.seconds >= _HOUR:
        duration = f"about {_duration(cost.seconds)} of CPU time (more cores or a GPU shorten the wait)"
        log.warning("%s needs %s. %s", subject, duration, advice)


def _is_affordable(cost: Cost, memory: int) -> bool:
    return cost.seconds < _HOUR and cost.memory <= memory


def _advice(cost: Cost, corpus: Corpus, size: CorpusSize, memory: int) -> str:
    """Name the best suited recipe that stays within both limits, or else the quickest that needs less."""
    suited = [suggestion.recipe for suggestion in suggest_recipes(corpus)]
    cheaper = {}
    for name in dict.fromkeys([*suited, *RECIPES_FOR_ANY_CORPUS]):
        other = make_recipe(name, {}).estimate(size)
        if other is None or other.memory > memory:
            continue
        if _is_affordable(other, memory):
            return _describe(name, other)
        if cost.memory > memory or other.seconds < cost.seconds:
            cheaper[name] = other
    if not cheaper:
        return "No recipe needs much less. A corpus of fewer papers or topics would."
    quickest = min(cheaper, key=lambda name: cheaper[name].seconds)
    return _describe(quickest, cheaper[quickest])


def _describe(name: str, cost: Cost) -> str:
    return f"With its defaults, --recipe {name} needs about {_duration(cost.seconds)} and {_gigabytes(cost.memory)}."


def _duration(seconds: float) -> str:
    if seconds < _HOUR:
        minutes = max(1, round(seconds / 60))
        return "a minute" if minutes == 1 else f"{minutes} minutes"
    hours = round(seconds / _HOUR)
    return "an hour" if hours == 1 else f"{hours:,} hours"


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
