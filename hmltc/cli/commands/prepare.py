"""Clean, de-duplicate and split papers into a corpus (Spark)."""

from typing import TYPE_CHECKING

from hmltc.cli.reading import show_reading, show_unmatched
from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.prepare import PrepareResult, TopicCounts

_DROPPED = {
    "duplicate": "replaced by a later record with the same id",
    "same_text": "with the same text as another paper",
    "no_text": "with no text",
    "deleted": "deleted",
    "rejected": "rejected",
}
_USES = {"train": "to learn from", "dev": "to tune on", "test": "to be judged on"}
_FIELD_NAMES = {
    "venue": "a journal or series",
    "publisher": "a publisher",
    "year": "a year",
    "classes": "class numbers",
    "body": "a full text",
}
_LABELS_SHOWN = 10
_FEW_PAPERS = 5


def show(result: "PrepareResult", out: Printer) -> None:
    counts = result["counts"]
    dropped = "".join(f", {counts[reason]:,} {words}" for reason, words in _DROPPED.items() if counts[reason])
    out.line(f"Read {counted(counts['read'], 'record')}: {counts['kept']:,} kept{dropped}.")
    splits = [
        (name, split["papers"], split["labelled"], _USES[name]) for name, split in result["splits"].items()
    ]
    out.table(("split", "papers", "labelled", ""), splits)
    _show_fields(result, out)
    if counts["labelled"]:
        _show_topics(result["topics"], out)
    else:
        out.line(
            "No paper has a label, so a model can learn only from the topics' names and the papers' texts."
        )
    _show_problems(result, out)
    out.line(f"Corpus: {result['out']}" + (" (dropped/ lists each record left out)" if dropped else ""))


def _show_fields(result: "PrepareResult", out: Printer) -> None:
    if fields := result["fields"]:
        having = ", ".join(f"{_FIELD_NAMES.get(name, name)} ({papers:,})" for name, papers in fields.items())
        out.line(f"Papers also have {having}.")
    if schemes := result["predicted_schemes"]:
        named = " and ".join(scheme or "no named scheme" for scheme in schemes)
        out.line(f"Class numbers of {named} spell out the labels, so no model gets them as evidence.")


def _show_topics(topics: "list[TopicCounts]", out: Printer) -> None:
    used = sorted(
        (topic for topic in topics if topic["train_direct"]), key=lambda topic: -topic["train_direct"]
    )
    if not used:
        return
    rare = sum(topic["train_direct"] < _FEW_PAPERS for topic in used)
    out.line(
        f"The training papers' labels use {len(used):,} of the {counted(len(topics), 'topic')}"
        + (f", {rare:,} of them fewer than {_FEW_PAPERS} times." if rare else ".")
        + " The commonest:"
    )
    rows = [(topic["name"], topic["id"], topic["train_direct"]) for topic in used[:_LABELS_SHOWN]]
    out.table(("topic", "id", "papers"), rows)


def _show_problems(result: "PrepareResult", out: Printer) -> None:
    for problem in result["taxonomy_problems"]:
        out.line(f"Taxonomy: {problem}")
    if unknown := result["unknown_labels"]:
        labels = counted(unknown["labels"], "label")
        uses = counted(unknown["uses"], "use")
        out.line(
            f"Not in the taxonomy, and left out: {labels} ({uses}), such as {', '.join(unknown['examples'])}."
        )
        if "advice" in unknown:
            out.line(unknown["advice"])
    if missing := result["labelled_ids_not_found"]:
        out.line(f"Ids in the labels or corrections that match no paper: {missing:,}.")
        show_unmatched(result["unmatched_labels"], missing, f"{result['out']}/unmatched", out)
    show_reading(result, out)
