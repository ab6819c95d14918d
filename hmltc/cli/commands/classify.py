"""Classify a collection into an index, or bring the index up to date (Spark)."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hmltc.cli.reading import show_reading, show_unmatched
from hmltc.cli.terminal import Printer, counted, first_few

if TYPE_CHECKING:
    from hmltc.index.report import ClassifyResult

_ROWS_SHOWN = 20
_TAXONOMY_CHANGES = {
    "renamed": "renamed",
    "removed": "removed",
    "replaced": "replaced by others",
    "untrained": "that are new, and that the model cannot give yet",
}


def show(result: "ClassifyResult", out: Printer) -> None:
    _show_records(result, out)
    show_reading(result, out)
    _show_tombstones(result, out)
    _show_spared(result["counts"], out)
    changes: Mapping[str, Any] = result["taxonomy_changes"]
    for kind, wording in _TAXONOMY_CHANGES.items():
        if ids := changes.get(kind):
            out.line(f"Topics of the newer taxonomy {wording}: {len(ids):,} ({first_few(ids)}).")
    if result["drift"] and result["drift"]["papers"]:
        out.line(result["drift"]["summary"])
    show_version(result, out)


def show_version(result: "ClassifyResult", out: Printer) -> None:
    """What `rollback` shows as well."""
    _show_corrections(result, out)
    _show_settings(result, out)
    if result["previous_version"]:
        _show_changes(result, out)
    _show_acceptance(result, out)
    contents = counted(result["papers"], "paper")
    if "headings" in result["index_totals"]:
        contents += f" and {counted(result['index_totals']['headings'], 'heading')}"
    out.line(f"Index version {result['version']}, with {contents}: {result['out']}")


def _show_records(result: "ClassifyResult", out: Printer) -> None:
    counts = result["counts"]
    # A tombstone that is no news changes nothing, like any other record that has come before.
    idle_tombstones = counts["deleted"] - counts["removed_by_tombstone"]
    unmatched = idle_tombstones if result["unmatched_tombstones"] else 0
    fates = {
        "classified": counts["classified"],
        "with no topic that is sure enough": counts["no_topic"],
        "with no text to go by": counts["no_text"],
        "unchanged": counts["unchanged"] + idle_tombstones - unmatched,
        "replaced by a later record": counts["duplicate"],
        "deleted": counts["removed_by_tombstone"],
        "to delete but not in the index": unmatched,
        "rejected": counts["rejected"],
    }
    listed = ", ".join(f"{count:,} {fate}" for fate, count in fates.items() if count)
    out.line(
        f"Read {counted(counts['read'], 'record')} in {result['seconds']:.0f} s: {listed or 'nothing to do'}."
    )


def _show_tombstones(result: "ClassifyResult", out: Printer) -> None:
    unmatched = result["unmatched_tombstones"]
    if not unmatched:
        return
    total = result["counts"]["unmatched_tombstones"]
    ids = first_few((repr(entry["id"]) for entry in unmatched), most=5)
    out.line(f"Tombstones that match no paper: {total:,} ({ids}).")
    show_unmatched([entry for entry in unmatched if entry["near"]], 0, "", out)


def _show_spared(counts: dict[str, int], out: Printer) -> None:
    if counts["unproved"] and not counts["rejected"]:
        out.line(
            f"{counted(counts['unproved'], 'paper')} missing from this snapshot, and not deleted: it is not whole."
        )
    elif counts["unproved"]:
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
    if corrected := result["counts"]["corrected"]:
        out.line(f"Papers whose topics a cataloguer gave: {corrected:,}.")
    if unmatched := result["unmatched_corrections"]:
        out.line(f"Corrections that match no paper, and are kept in case it comes: {len(unmatched):,}.")
        show_unmatched(unmatched, len(unmatched), report, out)
    passed_over = result["corrections_passed_over"]
    for row in passed_over[:_ROWS_SHOWN]:
        out.line(f"Correction passed over, {row}.")
    if len(passed_over) > _ROWS_SHOWN:
        out.line(f"And {len(passed_over) - _ROWS_SHOWN:,} more, listed in {report}.")


def _show_settings(result: "ClassifyResult", out: Printer) -> None:
    settings = result["settings"]
    if settings:
        out.line(f"Settings in force, which the index remembers until --forget: {_as_flags(settings)}")
    replaced = {name: value for name, value in result["settings_changed"].items() if value}
    if replaced:
        out.line(f"Settings until now: {_as_flags(replaced)}")


def _as_flags(settings: Mapping[str, Any]) -> str:
    """As they would be typed."""
    words = []
    for name, value in settings.items():
        flag = "--field" if name == "fields" else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            pairs = value.items()
            value = [own if name == "keep" and own == column else f"{own}={column}" for own, column in pairs]
        if value is True:
            words.append(flag)
        else:
            values = value if isinstance(value, list) else [value]
            words += [f"{flag} {shlex.quote(str(one))}" for one in values[:_ROWS_SHOWN]]
            words += [f"(and {len(values) - _ROWS_SHOWN:,} more)"] * (len(values) > _ROWS_SHOWN)
    return " ".join(words)


def _show_changes(result: "ClassifyResult", out: Printer) -> None:
    counts = result["counts"]
    out.line(
        f"Since version {result['previous_version']}: {counted(counts['added'], 'paper')} added, "
        f"{counts['changed'] - counts['added']:,} changed, {counts['removed']:,} removed; "
        f"{counted(counts['headings_added'], 'heading')} added, {counts['headings_removed']:,} removed."
    )
    if moves := result["heading_moves"][:5]:
        rows = [(move["id"], move["name"], move["added"], move["removed"]) for move in moves]
        out.table(("heading", "name", "added to", "removed from"), rows)


def _show_acceptance(result: "ClassifyResult", out: Printer) -> None:
    totals = result["index_totals"]
    if unfamiliar := totals.get("unfamiliar"):
        out.line(
            f"The model cannot judge {counted(unfamiliar, 'paper')}. Exports for a catalogue leave out such a "
            "paper's topics until a person has decided on it."
        )
    if promise := result["promise"]:
        # A new model changes every paper.
        is_news = result["settings_changed"] or result["counts"]["changed"] >= result["papers"]
        if is_news or promise["threshold"] is None:
            out.line(promise["summary"])
        waiting = result["papers"] - totals["accepted"]
        out.line(
            f"Accepted to go in unseen: {counted(totals['accepted'], 'paper')}. Left for a person: {waiting:,}."
        )
        if waiting:
            out.line(f"To decide on those: hmltc review {shlex.quote(result['out'])} COLLECTION")
    if check := result["promise_check"]:
        out.line(check["summary"])
