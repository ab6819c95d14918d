"""Classify a collection into an index, or bring the index up to date (Spark)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hmltc.cli.reading import show_reading, show_unmatched
from hmltc.cli.terminal import Printer, counted, first_few

if TYPE_CHECKING:
    from hmltc.index.report import ClassifyResult

_ROWS_SHOWN = 20
_OUTCOMES = ("classified", "no_topic", "no_text", "unchanged", "duplicate", "deleted", "rejected")


def show(result: "ClassifyResult", out: Printer) -> None:
    counts = result["counts"]
    outcomes = ", ".join(
        f"{counts[outcome]:,} {outcome.replace('_', ' ')}" for outcome in _OUTCOMES if counts[outcome]
    )
    out.line(
        f"Read {counted(counts['read'], 'record')} in {result['seconds']:.0f} s: {outcomes or 'nothing to do'}."
    )
    if counts["not_parsed"]:
        out.line(f"{counted(counts['not_parsed'], 'record')} in unchanged files needed no parsing.")
    show_reading(result, out)
    _show_spared(counts, out)
    _show_corrections(result, out)
    changes: Mapping[str, Any] = result["taxonomy_changes"]
    for kind, ids in changes.items():
        if ids:
            out.line(f"Topics {kind} in the newer taxonomy: {len(ids):,} ({first_few(ids)}).")
    if result["previous_version"]:
        _show_changes(result, out)
    if result["drift"] and result["drift"]["papers"]:
        out.line(result["drift"]["summary"])
    out.line(f"Index version {result['version']}, with {counted(result['papers'], 'paper')}: {result['out']}")


def _show_spared(counts: dict[str, int], out: Printer) -> None:
    if counts["unproved"]:
        out.line(
            f"{counted(counts['unproved'], 'paper')} missing from this snapshot, and not deleted: a rejected "
            "record has no readable id, and may be any of them. Mend or remove that record, or send tombstones."
        )
    elif counts["spared"]:
        out.line(f"{counted(counts['spared'], 'paper')} with a rejected record kept the last topics.")
    if counts["withheld"]:
        out.line(
            f"{counted(counts['withheld'], 'paper')} left without a row until the model can read a record. "
            "Catalogues keep the last topics."
        )


def _show_corrections(result: "ClassifyResult", out: Printer) -> None:
    report = f"{result['out']}/report.json"
    if unmatched := result["unmatched_corrections"]:
        out.line(f"Corrections that match no paper, and are kept in case it comes: {len(unmatched):,}.")
        show_unmatched(unmatched, len(unmatched), report, out)
    passed_over = result["corrections_passed_over"]
    for row in passed_over[:_ROWS_SHOWN]:
        out.line(f"Correction passed over, {row}.")
    if len(passed_over) > _ROWS_SHOWN:
        out.line(f"And {len(passed_over) - _ROWS_SHOWN:,} more, listed in {report}.")


def _show_changes(result: "ClassifyResult", out: Printer) -> None:
    counts = ", ".join(f"{result['counts'][name]:,} {name}" for name in ("scored", "changed", "removed"))
    out.line(f"Papers since version {result['previous_version']}: {counts}.")
    if moved := [topic for topic in result["topics"][:5] if abs(topic["change"] or 0) >= 0.001]:
        rows = []
        for topic in moved:
            points = 100 * (topic["change"] or 0)
            rows.append(
                (
                    topic["id"],
                    topic["name"],
                    topic["papers"],
                    f"{topic['share']:6.1%}",
                    f"{points:+.1f} points",
                )
            )
        out.table(("topic", "name", "papers", "share", "moved"), rows)
