"""The shape of an evaluation's figures. `docs/evaluation.md` defines each. All measures run from 0 to 1."""

from typing import Literal, TypeAlias, TypedDict

MainMeasure: TypeAlias = Literal[
    "direct_micro_f1", "micro_f1"
]  # The second is only for results of release 0.1.0.


class Averages(TypedDict):
    topics: int  # how many they cover
    micro_precision: float
    micro_recall: float
    micro_f1: float
    macro_precision: float
    macro_recall: float
    macro_f1: float


class Accuracies(TypedDict):
    top_1_accuracy: float
    top_3_accuracy: float
    top_5_accuracy: float
    tree_top_1_accuracy: float
    tree_top_3_accuracy: float
    tree_top_5_accuracy: float


class LevelFigures(Averages):
    level: int


class BranchFigures(Accuracies):
    id: str
    name: str
    papers: int


class TopicFigures(TypedDict):
    """The `direct_` figures are of the topic as a heading. The others count its narrower topics too."""

    id: str
    name: str
    level: int
    training_papers: int
    papers: int
    assigned: int
    precision: float
    recall: float
    f1: float
    headline: bool
    direct_papers: int
    direct_assigned: int
    direct_precision: float
    direct_recall: float
    direct_f1: float


class ExampleGroupFigures(TypedDict):
    """Recall of the labels whose topics have a certain number of training examples."""

    topics: int  # that the test papers have as labels
    labels: int
    recall_at_5: float
    recall_at_10: float
    recall_at_20: float
    direct_recall: float


class OverallFigures(Averages, Accuracies):
    papers: int
    taxonomy_topics: int
    headline_rule: str
    hierarchical_precision: float
    hierarchical_recall: float
    hierarchical_f1: float
    direct_micro_precision: float
    direct_micro_recall: float
    direct_micro_f1: float
    direct_calibration_error: float
    share_with_topic: float
    calibration_error: float
    precision_at_1: float
    precision_at_3: float
    precision_at_5: float
    precision_at_10: float
    precision_at_20: float
    recall_at_5: float
    recall_at_10: float
    recall_at_20: float
    f1_at_5: float
    f1_at_10: float
    f1_at_20: float
    ndcg_at_5: float
    ndcg_at_10: float
    ndcg_at_20: float


class BaselineFigures(TypedDict):
    """Of giving every paper the training papers' commonest labels, as many as a paper has on average."""

    baseline_topics: int
    baseline_precision: float
    baseline_recall: float
    baseline_f1: float
    baseline_top_1_accuracy: float


class Figures(OverallFigures, BaselineFigures):
    recall_by_examples: dict[str, ExampleGroupFigures]  # under none, 1_to_5, 6_to_100 and over_100
    by_level: list[LevelFigures]
    by_branch: list[BranchFigures]
    by_topic: list[TopicFigures]


class LeftOut(TypedDict):
    """The papers that were not scored, by reason."""

    learned: int
    unlabelled: int
    unknown_labels: int
    duplicate: int
