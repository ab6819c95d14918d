"""The file that describes a sweep, and the variants × grid that it stands for."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, Self

from pydantic import Field, model_validator

from hmltc.errors import UsageError
from hmltc.settings import Settings, overlay
from hmltc.steps.config import EvaluateSection, PrepareSection, TrainSection
from hmltc.steps.recipes import check_recipe


class Variant(Settings):
    name: str = Field(min_length=1)
    recipe: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


class Sweep(Settings):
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
    def _agree(self) -> Self:
        given = [self.train.settings, self.grid, *(variant.settings for variant in self.variants)]
        faults = {
            "Give either corpus or a [prepare] section.": (self.corpus is None) == (self.prepare is None),
            "A seed stands twice in seeds.": len(set(self.seeds)) < len(self.seeds),
            "Give seeds in the top-level list seeds, not as a setting.": any("seed" in s for s in given),
        }
        for key, values in _axes(self.grid):
            faults[f"grid.{key} must be a list of values to try."] = not (isinstance(values, list) and values)
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(" ".join(found))
        return self

    def points(self) -> list[Variant]:
        """Each variant at each point of the grid. All faults in their settings are reported together."""
        axes, points = dict(_axes(self.grid)), []
        variants: list[Variant | None] = [*self.variants] or [None]
        for variant, values in product(variants, product(*axes.values())):
            points.append(self._point(variant, dict(zip(axes, values, strict=True))))
        faults = [f"{name!r} stands twice." for name, n in Counter(p.name for p in points).items() if n > 1]
        for point in points:
            try:
                for seed in self.seeds:
                    check_recipe(str(point.recipe), point.settings | {"seed": seed})
            except UsageError as fault:
                faults.append(f"{point.name}: {fault}")
        if faults:
            raise UsageError("\n".join(faults))
        return points

    def _point(self, variant: Variant | None, changes: dict[str, Any]) -> Variant:
        words = [
            f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"
            for key, value in changes.items()
        ]
        recipe = str(changes.pop("recipe", variant and variant.recipe) or self.train.recipe)
        settings = overlay(overlay(self.train.settings, variant.settings if variant else {}), changes)
        name = " ".join([variant.name, *words] if variant else words) or recipe
        return Variant(name=name, recipe=recipe, settings=settings)


def _axes(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `student.width = [...]` as a table within the grid."""
    for key, values in grid.items():
        yield from (
            _axes(values, f"{prefix}{key}.") if isinstance(values, Mapping) else [(prefix + key, values)]
        )
