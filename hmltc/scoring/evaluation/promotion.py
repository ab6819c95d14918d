"""The rules by which a challenger replaces a champion."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict

import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.scoring.evaluation.figures import LeftOut
from hmltc.scoring.evaluation.model_comparison import CollapsedTopic, ComparisonFigures

PromotionOutcome: TypeAlias = Literal[
    "first", "better", "not_better", "topics_collapsed", "already_champion", "withdrawn"
]


class ChallengeFigures(ComparisonFigures):
    collapsed: list[CollapsedTopic]
    test_data: str
    left_out: LeftOut
    topics_added: list[str]
    topics_removed: list[str]


class Verdict(TypedDict):
    outcome: PromotionOutcome
    contest: ChallengeFigures | None  # None if there was no other model to compare with


@dataclass(frozen=True)
class PromotionRules:
    alpha: float  # the highest p-value that is a win
    large_topic: int  # the test papers that make a topic large
    max_drop: float  # the most F1 that a large topic may lose

    def outcome(self, figures: ChallengeFigures) -> PromotionOutcome:
        if (
            figures["challenger_direct_f1"] <= figures["champion_direct_f1"]
            or figures["direct_p"] > self.alpha
        ):
            return "not_better"
        return "topics_collapsed" if figures["collapsed"] else "better"


class FallbackResolver(LabelResolver):
    """What the challenger's taxonomy cannot read is tried on the champion's, so dropping a topic hides nothing."""

    def __init__(self, new: Taxonomy, old: Taxonomy, all_branches: bool) -> None:
        super().__init__(new, all_branches)
        self._fallback = LabelResolver(old, all_branches)

    def resolve(self, labels: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        in_new, unknown = super().resolve(labels)
        in_old, unknown = self._fallback.resolve(unknown)
        pairs = zip(in_new.to_pylist(), in_old.to_pylist(), strict=True)
        known = [list(dict.fromkeys(new_ids + old_ids)) for new_ids, old_ids in pairs]
        return pa.array(known, labels.type), unknown


def ids_only_in(taxonomy: Taxonomy, other: Taxonomy) -> list[str]:
    return taxonomy.id_array.filter(other.columns(taxonomy.id_array) < 0).to_pylist()
