"""Decisions as corrections. Where a file of corrections and a decision concern one paper, the later counts.

A file's row dates from the file's last change on the first night that the row was seen, so a file that is given
every night does not overrule newer decisions. A version's table keeps that row beside the labels that count, so
that it counts again when a decision is undone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pyarrow as pa

from hmltc.core.storage import Location
from hmltc.index.corrections import MergedCorrections
from hmltc.web.reviews.journal import Journal, ReviewDecision

_LABELS = pa.list_(pa.string())
_TABLE = pa.schema(
    [
        ("id", pa.string()),
        ("labels", _LABELS),  # those that count
        ("file_labels", _LABELS),  # null if no file has corrected the paper
        ("file_time", pa.timestamp("us", "UTC")),
    ]
)
_BEFORE_ANY_REVIEW = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class _FileCorrection:
    labels: list[str]
    time: datetime


def file_corrections(stored: pa.Table | None) -> pa.Table | None:
    """Of a version's corrections, the `id` and `labels` that came from files."""
    if stored is None or "file_labels" not in stored.schema.names:
        return stored
    from_files = stored.filter(stored["file_labels"].is_valid())
    return from_files.select(["id", "file_labels"]).rename_columns(["id", "labels"])


def with_decisions(
    merged: MergedCorrections, stored: pa.Table | None, index: Location, files: Iterable[Location] = ()
) -> MergedCorrections:
    """Lay the index's decisions over the corrections from files.

    `stored` is the last version's table, and `merged` is made of its `file_corrections` and tonight's `files`.
    The result's table is the one to store.
    """
    earlier = _stored_file_corrections(stored)
    changed = _last_change(files)
    from_files = {}
    for row in merged.table.to_pylist():
        known = earlier.get(row["id"])
        is_unchanged = known is not None and set(known.labels) == set(row["labels"])
        from_files[row["id"]] = _FileCorrection(
            row["labels"], known.time if known and is_unchanged else changed
        )
    decisions = Journal(index).latest()
    table = _combined(from_files, decisions)
    overruled = [
        f"{id_}: a later decision in review counts instead"
        for id_ in sorted(merged.given & decisions.keys())
        if decisions[id_].time > from_files[id_].time
        and set(decisions[id_].topics) != set(from_files[id_].labels)
    ]
    return replace(merged, table=table, passed_over=[*merged.passed_over, *overruled])


def current_corrections(stored: pa.Table, index: Location) -> pa.Table:
    """The `id` and `labels` that the next `classify` would apply, if it were given no file."""
    return _combined(_stored_file_corrections(stored), Journal(index).latest()).select(["id", "labels"])


def file_times(stored: pa.Table) -> dict[str, datetime]:
    """By paper, the time of its correction from a file. A decision counts only if it is later."""
    return {id_: correction.time for id_, correction in _stored_file_corrections(stored).items()}


def _stored_file_corrections(stored: pa.Table | None) -> dict[str, _FileCorrection]:
    found = {}
    for row in stored.to_pylist() if stored else []:
        labels = row.get("file_labels", row["labels"])
        if labels is not None:
            # Release 0.1.0 kept no times, and kept the spaces round an id.
            found[row["id"].strip()] = _FileCorrection(labels, row.get("file_time") or _BEFORE_ANY_REVIEW)
    return found


def _last_change(files: Iterable[Location]) -> datetime:
    """Never in the future, or a wrong date on a file would outrank decisions that are yet to be made."""
    now = datetime.now(UTC)
    return min(now, max((file.info().mtime or now for file in files), default=now))


def _combined(from_files: dict[str, _FileCorrection], decisions: dict[str, ReviewDecision]) -> pa.Table:
    rows = []
    for id_ in sorted(from_files.keys() | decisions.keys()):
        row: dict[str, object] = {"id": id_}
        from_file = from_files.get(id_)
        decision = decisions.get(id_)
        if from_file:
            row |= {"labels": from_file.labels, "file_labels": from_file.labels, "file_time": from_file.time}
        if decision and not (from_file and from_file.time >= decision.time):
            row["labels"] = list(decision.topics)
        rows.append(row)
    return pa.Table.from_pylist(rows, _TABLE)
