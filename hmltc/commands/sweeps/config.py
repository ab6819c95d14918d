"""The file that describes a sweep, and the variants × grid that it stands for."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Self

from pydantic import Field, model_validator

from hmltc.commands.flow_config import EvaluateSection, PrepareSection, TrainSection
from hmltc.commands.options.train import TrainOptions
from hmltc.commands.training.choice import check_recipe
from hmltc.core.errors import UsageError
from hmltc.core.settings import Settings, overlay


class Variant(Settings):
    name: str = Field(min_length=1)
    recipe: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


class SweepConfig(Settings):
    out: str
    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    corpus: str | None = None
    prepare: PrepareSection | None = None
    concepts: dict[str, Any] | str | None = None  # the settings of concept mining, or a folder
    train: TrainSection = TrainSection()
    evaluate: EvaluateSection = EvaluateSection()
    variants: list[Variant] = Field(default_factory=list)
    grid: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        all_settings = [
            self.train.settings or {},
            self.grid,
            *(variant.settings for variant in self.variants),
        ]
        faults = []
        if (self.corpus is None) == (self.prepare is None):
            faults.append("Give either corpus or a [prepare] section.")
        if len(set(self.seeds)) < len(self.seeds):
            faults.append("A seed stands twice in seeds.")
        if any("seed" in settings for settings in all_settings):
            faults.append("Give seeds in the top-level list seeds, not as a setting.")
        for key, values in _axes(self.grid):
            if not isinstance(values, list) or not values:
                faults.append(f"grid.{key} must be a list of values to try.")
        if faults:
            raise ValueError(" ".join(faults))
        return self

    def points(self) -> list[Variant]:
        """Each variant at each point of the grid. All faults in their settings are reported together."""
        axes = dict(_axes(self.grid))
        variants: Sequence[Variant | None] = self.variants or [None]
        points = [
            self._point(variant, dict(zip(axes, values, strict=True)))
            for variant in variants
            for values in product(*axes.values())
        ]
        if faults := self._faults(points):
            raise UsageError("\n".join(faults))
        return points

    def _point(self, variant: Variant | None, grid_values: Mapping[str, Any]) -> Variant:
        """The grid overrules the variant, which overrules the [train] section."""
        recipe = self.train.recipe or TrainOptions.recipe
        settings = self.train.settings or {}
        name_parts = [f"{key}={_as_text(value)}" for key, value in grid_values.items()]
        if variant is not None:
            recipe = variant.recipe or recipe
            settings = overlay(settings, variant.settings)
            name_parts.insert(0, variant.name)
        changes = dict(grid_values)
        recipe = str(changes.pop("recipe", None) or recipe)
        return Variant(
            name=" ".join(name_parts) or recipe, recipe=recipe, settings=overlay(settings, changes)
        )

    def _faults(self, points: Sequence[Variant]) -> list[str]:
        names = Counter(point.name for point in points)
        faults = [f"{name!r} stands twice." for name, count in names.items() if count > 1]
        for point in points:
            try:
                for seed in self.seeds:
                    check_recipe(str(point.recipe), point.settings | {"seed": seed})
            except UsageError as fault:
                faults.append(f"{point.name}: {fault}")
        return faults


def _axes(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key with its values. TOML reads `student.width = [...]` as a table within the grid."""
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from _axes(values, f"{prefix}{key}.")
        else:
            yield prefix + key, values


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
