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
    "duplicate": "that a later record with the same id replaces",
}
_AT_CUTOFF = {"nDCG": "ndcg", "labels found": "recall", "F1": "f1"}
_AT_TOP = {"a label": "top_{}_accuracy", "a label, or its parent or sibling": "tree_top_{}_accuracy"}
_COMMON_TOPICS = 100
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
    sections = [_show_subjects, _show_thresholds, _show_precisions, _show_topics, _show_ranking]
    if _has_hierarchy(result):
        sections += [_show_with_ancestors, _show_levels, _show_branches]
    else:  # In a flat list, nothing has ancestors, and branches are the topics.
        sections.append(_show_macro)
    for section in sections:
        out.line()
        section(result, out)
    if "report" in result:
        out.line(f"\nReport: {result['report']}")


def _has_hierarchy(result: "EvaluateResult") -> bool:
    return any(topic["level"] > 1 for topic in result["by_topic"])


def _show_subjects(result: "EvaluateResult", out: Printer) -> None:
    promise = result["promise"]
    settings = {"threshold": result["threshold"], "precision": promise and promise["precision"]}
    flags = " ".join(f"--{name} {value:g}" for name, value in settings.items() if value)
    out.line(
        f"What a catalogue gets{flags and f' with {flags}'}: the direct topics, against the labels as given."
    )
    out.line(f"  {result['summary']}")
    out.line(f"  {result['share_with_topic']:.0%} of the papers get a subject.")
    if count := result["baseline_topics"]:
        commonest = "subject" if count == 1 else f"{count:,} subjects"
        out.line(f"  Giving every paper the commonest {commonest} would have F1 {result['baseline_f1']:.3f}.")
    if result["share_with_topic"]:
        gap = result["direct_calibration_error"]
        out.line(f"  A subject's score is within {gap:.3f} of its true chance of being right, on average.")
    reached = result["acceptance"]
    if promise and reached and reached["accepted"]:
        out.line(
            f"  {reached['accepted']:.0%} of the papers are accepted, to go in unseen, "
            f"and {reached['precision']:.1%} of their subjects are right."
        )
    elif promise:
        out.line(f"  {promise['summary']}")


def _show_thresholds(result: "EvaluateResult", out: Printer) -> None:
    out.line("With --threshold:")
    rows = [
        [
            "by topic" if row["threshold"] is None else f"{row['threshold']:.2f}",
            row["precision"],
            row["recall"],
            row["f1"],
            row["share_with_topic"],
            "the model's own" if row["is_own"] else "",
        ]
        for row in result["by_threshold"]
    ]
    out.table(("threshold", "precision", "recall", "F1", "papers with a subject", ""), rows)
    is_by_topic = any(row["threshold"] is None for row in result["by_threshold"])
    if is_by_topic and _has_hierarchy(result):
        out.line(
            "A topic that misses a higher threshold gives way to a broader one. For surer subjects, use --precision."
        )


def _show_precisions(result: "EvaluateResult", out: Printer) -> None:
    if not any(row["accepted"] for row in result["by_precision"]):
        out.line(
            f"With --precision {result['by_precision'][0]['requested']:g} or more, no paper is accepted."
        )
        return
    recall = (
        f" and --recall {promise['recall']:g}" if (promise := result["promise"]) and promise["recall"] else ""
    )
    out.line(f"With --precision{recall}, for the papers that may go in unseen:")
    rows = [
        [f"{row['requested']:g}", row["accepted"], row["precision"] if row["accepted"] else "", row["recall"]]
        for row in result["by_precision"]
    ]
    out.table(("asked for", "papers accepted", "precision", "recall"), rows)


def _show_ranking(result: "EvaluateResult", out: Printer) -> None:
    out.line("The ranking, from which a cataloguer picks:")
    rows = [(name, *_figures(result, key + "_at_{}", 5, 10, 20)) for name, key in _AT_CUTOFF.items()]
    out.table(("", "first 5", "first 10", "first 20"), rows)
    at_top = [(name, *_figures(result, key, 1, 3, 5)) for name, key in _AT_TOP.items()]
    out.table(("papers with", "first 1", "first 3", "first 5"), at_top)
    out.line("\nThe labels that are found, by the number of training papers that have them:")
    groups = [
        {"name": name.replace("_", " "), **group}
        for name, group in result["recall_by_examples"].items()
        if group["labels"]
    ]
    out.table(
        ("training papers", "topics", "labels", "as subjects", "in the first 5", "first 20"),
        _rows(groups, "name", "topics", "labels", "direct_recall", "recall_at_5", "recall_at_20"),
    )


def _show_with_ancestors(result: "EvaluateResult", out: Printer) -> None:
    out.line("With all broader topics added, as research papers measure it. No catalogue gets these.")
    rows = [
        (kind, *_figures(result, kind + "_{}", "precision", "recall", "f1"))
        for kind in ("micro", "macro", "hierarchical")
    ]
    out.table(("", "precision", "recall", "F1"), rows)
    out.line(
        f"Micro and macro figures cover {counted(result['topics'], 'topic')}: {result['headline_rule']}."
    )


def _show_macro(result: "EvaluateResult", out: Printer) -> None:
    out.line(
        f"Over {counted(result['topics'], 'topic')} ({result['headline_rule']}): "
        f"micro-F1 {result['micro_f1']:.3f}, macro-F1 {result['macro_f1']:.3f}."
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
    topics = [topic for topic in result["by_topic"] if topic["direct_papers"]]
    topics.sort(key=lambda topic: -topic["direct_papers"])
    topics = sorted(topics[:_COMMON_TOPICS], key=lambda topic: -topic["direct_f1"])
    if len(topics) > 2 * _TOPICS_AT_EACH_END:
        out.line(f"The best and the worst of the {len(topics):,} commonest subjects (--json lists all):")
        del topics[_TOPICS_AT_EACH_END:-_TOPICS_AT_EACH_END]
    else:
        out.line("Each subject:")
    out.table(
        ("topic", "name", "papers", "precision", "recall", "F1"),
        _rows(topics, "id", "name", "direct_papers", "direct_precision", "direct_recall", "direct_f1"),
    )


def _figures(result: Mapping[str, Any], template: str, *variants: str | int) -> list[float]:
    return [result[template.format(variant)] for variant in variants]


def _rows(entries: Iterable[Mapping[str, Any]], *keys: str) -> list[list[Any]]:
    return [[entry[key] for key in keys] for entry in entries]
