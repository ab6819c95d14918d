"""Clean, de-duplicate and split papers into a corpus (Spark)."""

from typing import TYPE_CHECKING

from hmltc.cli.reading import show_reading, show_unmatched
from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.prepare import PrepareResult, TopicCounts

_DROPPED = {
    "duplicate": "with a repeated id",
    "same_text": "with another paper's text",
    "no_text": "with no text",
    "deleted": "deleted",
    "rejected": "rejected",
}
_LARGEST_SHOWN = 18
_SMALLEST_SHOWN = 5


def show(result: "PrepareResult", out: Printer) -> None:
    counts = result["counts"]
    dropped = "".join(f", {counts[reason]:,} {words}" for reason, words in _DROPPED.items() if counts[reason])
    out.line(f"Read {counted(counts['read'], 'record')}: {counts['kept']:,} kept{dropped}.")
    out.table(
        ("split", "papers", "labelled"), ((name, *split.values()) for name, split in result["splits"].items())
    )
    if counts["labelled"]:
        _show_topics(result["topics"], out)
    _show_problems(result, out)
    out.line(f"Corpus: {result['out']}" + (" (dropped/ lists each record left out)" if dropped else ""))


def _show_topics(topics: "list[TopicCounts]", out: Printer) -> None:
    ranked = sorted(topics, key=lambda topic: -topic["train"])
    hidden = len(ranked) - _LARGEST_SHOWN - _SMALLEST_SHOWN
    if hidden > 1:
        del ranked[_LARGEST_SHOWN:-_SMALLEST_SHOWN]
    rows = [tuple(topic.values()) for topic in ranked]
    if hidden > 1:
        rows.insert(_LARGEST_SHOWN, ("…", f"{hidden:,} more; --json lists all", "", "", ""))
    out.line("Papers per topic, with those of its subtopics:")
    out.table(("topic", "name", "train", "dev", "test"), rows)
    if empty := sum(not topic["train"] for topic in topics):
        out.line(f"Topics with no training paper: {empty:,} of {len(topics):,}.")


def _show_problems(result: "PrepareResult", out: Printer) -> None:
    for problem in result["taxonomy_problems"]:
        out.line(f"Taxonomy: {problem}")
    if unknown := result["unknown_labels"]:
        labels = counted(unknown["labels"], "unknown label")
        uses = counted(unknown["uses"], "use")
        out.line(f"Left out {labels} ({uses}), such as {', '.join(unknown['examples'])}.")
        if "advice" in unknown:
            out.line(unknown["advice"])
    if missing := result["labelled_ids_not_found"]:
        out.line(f"Ids in the table of labels that match no paper: {missing:,}.")
        show_unmatched(result["unmatched_labels"], missing, f"{result['out']}/unmatched", out)
    show_reading(result, out)
