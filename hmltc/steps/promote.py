"""`hmltc promote`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hmltc.classifier import Classifier
from hmltc.classifier.learned import Learned
from hmltc.errors import InputError, UsageError
from hmltc.evaluation.contest import Contest
from hmltc.readers.base import ReadOptions
from hmltc.steps.arguments import Paths, as_paths, check_share
from hmltc.steps.labelled import TestSet
from hmltc.steps.load import model_folder
from hmltc.steps.results import outcomes_on
from hmltc.storage import Location, PathLike
from hmltc.taxonomy import Taxonomy
from hmltc.taxonomy.labels import LabelResolver
from hmltc.tracking.registry import Registry

_PROMOTED = ("first", "better")


def promote(
    model: PathLike,
    inputs: Paths,
    *,
    name: str,
    labels: "PathLike | None" = None,
    alpha: float = 0.05,
    large_topic: int = 30,
    max_drop: float = 0.2,
    branches: str = "all",
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Register a model under `name`, and make it the champion if it beats the present one on these papers.

    `outcome` is first, better, not_better, topics_collapsed or already_champion.
    """
    rules = _Rules(alpha, large_topic, max_drop)
    tests = TestSet.open(as_paths(inputs), labels, ReadOptions(format, encoding, fields or {}))
    registry = Registry.open(name)
    folder, held = model_folder(model), registry.champion()
    challenger = Classifier.load(folder)
    resolver = LabelResolver.of(challenger.taxonomy, branches)
    verdict: dict[str, Any] = {"outcome": "first", "contest": None}
    if held is not None:
        verdict = _challenge(challenger, folder, model_folder(registry.uri(held)), tests, resolver, rules)
    version = registry.register(folder, challenger.manifest, vars(rules) | {"champion": held}, verdict)
    if promoted := verdict["outcome"] in _PROMOTED:
        registry.crown(version, held)
    versions = {"version": version, "champion": version if promoted else held, "previous_champion": held}
    return {"name": name, "model": challenger.fingerprint, "promoted": promoted} | versions | verdict


@dataclass(frozen=True)
class _Rules:
    alpha: float
    large_topic: int
    max_drop: float

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha)
        check_share("max_drop", self.max_drop)
        if self.large_topic < 1:
            raise UsageError(f"large_topic is a number of papers, at least 1, not {self.large_topic}.")

    def verdict(self, contest: Contest) -> tuple[str, dict[str, Any]]:
        figures, collapsed = contest.figures(), contest.collapsed(self.large_topic, self.max_drop)
        wins = figures["challenger_f1"] > figures["champion_f1"] and figures["p"] <= self.alpha
        outcome = "not_better" if not wins else "topics_collapsed" if collapsed else "better"
        return outcome, figures | {"collapsed": collapsed}


def _challenge(
    challenger: Classifier,
    folder: Location,
    held: Location,
    tests: TestSet,
    own: LabelResolver,
    rules: _Rules,
) -> dict[str, Any]:
    champion = Classifier.load(held)
    if champion.fingerprint == challenger.fingerprint:
        return {"outcome": "already_champion", "contest": None}
    new, old = challenger.taxonomy, champion.taxonomy
    if not any(id_ in new or new.replaced.get(id_) for id_ in old.ids):
        raise InputError(
            "The model and the champion have no topic in common. Register it under another name."
        )
    resolver, learned = _EitherTaxonomy(new, own.all_branches, old), Learned.load(folder, held)
    ours, theirs = (outcomes_on(tests, side, resolver, learned) for side in (challenger, champion))
    outcome, figures = rules.verdict(Contest.of(new, ours, old, theirs))
    about = {"test_data": tests.scored, "left_out": dict(tests.left_out)}
    about["topics_added"] = [id_ for id_ in new.ids if id_ not in old]
    about["topics_removed"] = [id_ for id_ in old.ids if id_ not in new]
    return {"outcome": outcome, "contest": figures | about}


class _EitherTaxonomy(LabelResolver):
    """What the challenger's taxonomy cannot read is tried on the champion's, so dropping a topic hides nothing."""

    def __init__(self, new: Taxonomy, all_branches: bool, old: Taxonomy) -> None:
        super().__init__(new, all_branches)
        self._earlier = LabelResolver(old, all_branches)

    def resolve(self, labels: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        known, unknown = super().resolve(labels)
        earlier, unknown = self._earlier.resolve(unknown)
        both = zip(known.to_pylist(), earlier.to_pylist(), strict=True)
        return pa.array([list(dict.fromkeys(one + other)) for one, other in both], labels.type), unknown
