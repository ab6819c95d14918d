"""Measure a model on labelled papers that it has not learned from."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.evaluate import EvaluateResult

_LEFT_OUT = {
    "learned": "that the model learned from",
    "unlabelled": "with no labels",
    "unknown_labels": "with only unknown labels",
    "duplicate": "with a repeated id",
}
_AT_CUTOFF = {"nDCG": "ndcg", "precision": "precision", "recall": "recall", "F1": "f1"}
_AT_TOP = {
    "precision": "precision_at_{}",
    "accuracy": "top_{}_accuracy",
    "tree accuracy": "tree_top_{}_accuracy",
}
_BRANCHES_SHOWN = 12
_TOPICS_AT_EACH_END = 5


def show(result: "EvaluateResult", out: Printer) -> None:
    counts: Mapping[str, Any] = result["left_out"]
    left_out = ", ".join(
        f"{counts[reason]:,} {words}" for reason, words in _LEFT_OUT.items() if counts[reason]
    )
    out.line(f"Scored {counted(result['papers'], 'paper')}{left_out and f'; left out {left_out}'}.")
    for note in result["notes"]:
        out.line(f"Note: {note}")
    sections = [_show_averages, _show_labels_as_given]
    if result["main_measure"] == "ndcg_at_20":
        sections.reverse()
    if any(topic["level"] > 1 for topic in result["by_topic"]):  # In a flat list, branches are the topics.
        sections += [_show_levels, _show_branches]
    for section in (*sections, _show_topics):
        out.line()
        section(result, out)
    if "report" in result:
        out.line(f"\nReport: {result['report']}")


def _show_averages(result: "EvaluateResult", out: Printer) -> None:
    out.line(
        f"Micro and macro figures cover {counted(result['topics'], 'topic')}: {result['headline_rule']}."
    )
    rows = [
        (kind, *_figures(result, kind + "_{}", "precision", "recall", "f1"))
        for kind in ("micro", "macro", "hierarchical")
    ]
    out.table(("", "precision", "recall", "F1"), rows)
    out.line(f"Calibration error among assigned topics: {result['calibration_error']:.3f}\n")
    at_top = [(name, *_figures(result, key, 1, 3, 5)) for name, key in _AT_TOP.items()]
    out.table(("ranking", "top 1", "top 3", "top 5"), at_top)


def _show_labels_as_given(result: "EvaluateResult", out: Printer) -> None:
    out.line("Against the labels as given, with no ancestors added:")
    rows = [(name, *_figures(result, key + "_at_{}", 5, 10, 20)) for name, key in _AT_CUTOFF.items()]
    out.table(("ranking", "at 5", "at 10", "at 20"), rows)
    out.line(
        f"Direct topics: micro-F1 {result['direct_micro_f1']:.3f} "
        f"(precision {result['direct_micro_precision']:.3f}, recall {result['direct_micro_recall']:.3f})\n"
    )
    groups = [
        {"name": name.replace("_", " "), **group}
        for name, group in result["recall_by_examples"].items()
        if group["labels"]
    ]
    out.table(
        ("training examples", "topics", "labels", "recall at 5", "at 20", "of direct"),
        _rows(groups, "name", "topics", "labels", "recall_at_5", "recall_at_20", "direct_recall"),
    )


def _show_levels(result: "EvaluateResult", out: Printer) -> None:
    rows = _rows(result["by_level"], "level", "topics", "micro_f1", "macro_f1")
    out.table(("level", "topics", "micro-F1", "macro-F1"), rows)


def _show_branches(result: "EvaluateResult", out: Printer) -> None:
    branches = [branch for branch in result["by_branch"] if branch["papers"]]
    branches.sort(key=lambda branch: -branch["papers"])
    keys = ("name", "papers", "top_1_accuracy", "top_3_accuracy", "top_5_accuracy", "tree_top_1_accuracy")
    out.table(
        ("branch", "papers", "top 1", "top 3", "top 5", "tree top 1"),
        _rows(branches[:_BRANCHES_SHOWN], *keys),
    )


def _show_topics(result: "EvaluateResult", out: Printer) -> None:
    topics = [topic for topic in result["by_topic"] if topic["headline"] and topic["papers"]]
    topics.sort(key=lambda topic: -topic["f1"])
    if len(topics) > 2 * _TOPICS_AT_EACH_END:
        out.line("The best and the worst topics (--json lists the others):")
        del topics[_TOPICS_AT_EACH_END:-_TOPICS_AT_EACH_END]
    out.table(
        ("topic", "name", "papers", "precision", "recall", "F1"),
        _rows(topics, "id", "name", "papers", "precision", "recall", "f1"),
    )


def _figures(result: Mapping[str, Any], template: str, *variants: str | int) -> list[float]:
    return [result[template.format(variant)] for variant in variants]


def _rows(entries: Iterable[Mapping[str, Any]], *keys: str) -> list[list[Any]]:
    return [[entry[key] for key in keys] for entry in entries]
