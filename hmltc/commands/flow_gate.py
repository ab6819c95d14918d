"""Keeping a flow from classifying with a new model that is clearly worse than the one that it last used.

Each model is judged by its own figures. On the same papers, labels that were spoilt for both would hide the fall.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from hmltc.core.errors import InputError
from hmltc.core.folders import MANIFEST, kind_of, open_folder, read_manifest, staging
from hmltc.core.storage import Location

_RECORD = "model-in-use.json"
_STANDARD_ERRORS = 1.645  # one-sided 95%
# Best first. The oldest models have only the last.
_MEASURES = {
    ("test", "direct_micro_f1"): "F1 on the test papers",
    ("dev", "direct_micro_f1"): "F1 on the dev papers",
    ("dev", "micro_f1"): "F1 on the dev papers, with ancestors",
}


class ModelFigures(TypedDict):
    model: str  # its fingerprint
    splits: dict[str, dict[str, float]]  # for test and dev: the measures, and the number of `papers`


def model_figures(model: Location, evaluation: Mapping[str, Any] | None = None) -> ModelFigures:
    manifest = read_manifest(model, "model")
    found = {"dev": manifest["dev"] | {"papers": manifest["counts"]["dev"]}, "test": evaluation or {}}
    splits: dict[str, dict[str, float]] = {}
    for split, measure in _MEASURES:
        if measure in found[split]:
            splits.setdefault(split, {"papers": found[split]["papers"]})[measure] = found[split][measure]
    return ModelFigures(model=manifest["fingerprint"], splits=splits)


@dataclass(frozen=True)
class ModelGate:
    model: Location
    candidate: Location  # where a new model waits until it has passed
    record: Location  # of the model that the flow last classified with
    max_drop: float

    @classmethod
    def open(cls, flow: Location, max_drop: float) -> Self:
        """A flow of an earlier release has kept no record, so one is made from its model."""
        gate = cls(flow / "model", flow / "candidate", flow / _RECORD, max_drop)
        if not gate.record.exists() and kind_of(flow / "index") and (gate.model / MANIFEST).exists():
            gate.record.write_json(model_figures(gate.model))
        return gate

    def check(self, new: ModelFigures) -> None:
        if not self.record.exists() or self.max_drop == 1:
            return
        old: ModelFigures = self.record.read_json()
        if old["model"] != new["model"] and (fault := self._fault(old, new)):
            raise InputError(
                f"The new model was not used: {fault} The index is as it was. Check the training papers and "
                "their labels, and run again. To use this model regardless, add --set max_drop=1."
            )

    def install(self, passed: Location) -> None:
        """Make this the flow's model. A candidate is deleted last, so a crash costs no training."""
        if passed != self.model:
            manifest = open_folder(passed, "model")
            with staging(self.model, "model") as staged:
                for entry in manifest["entries"]:
                    (passed / entry).copy_to(staged.files / entry)
                staged.publish({key: value for key, value in manifest.items() if key != "kind"})
        if kind_of(self.candidate) == "model":
            self.candidate.delete()

    def accept(self, new: ModelFigures) -> None:
        """A model keeps the figures that it first had, so spoilt test papers cannot lower the bar."""
        if self.record.exists():
            old: ModelFigures = self.record.read_json()
            if old["model"] == new["model"]:
                new = ModelFigures(model=new["model"], splits=new["splits"] | old["splits"])
        self.record.write_json(new)

    def _fault(self, old: ModelFigures, new: ModelFigures) -> str | None:
        for (split, measure), name in _MEASURES.items():
            before = old["splits"].get(split, {})
            now = new["splits"].get(split, {})
            if measure in before and measure in now:
                chance = _STANDARD_ERRORS * math.sqrt(_variance(before, measure) + _variance(now, measure))
                if now[measure] + chance >= before[measure] * (1 - self.max_drop):
                    return None
                return f"its {name} is {now[measure]:.2f}, and the model in use had {before[measure]:.2f}."
        if old["splits"] and not new["splits"]:
            return "it has no labelled papers to be measured on, as the model in use had."
        return None


def _variance(figures: Mapping[str, float], measure: str) -> float:
    """At most this, for a mean over papers of values from 0 to 1."""
    return figures[measure] * (1 - figures[measure]) / figures["papers"]
