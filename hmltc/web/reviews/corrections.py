"""Joining the corrections from files with the decisions of `review`. Of two on one paper, the later counts.

A row's time is its file's modification time when hmltc first read that row. So a file that is given every night,
or added to, does not overrule newer decisions. A version's table keeps the row beside the labels that count, so
that it counts again when a decision is undone.
"""

from dataclasses import dataclass, replace

import pyarrow as pa

from hmltc.core.storage import Location
from hmltc.data.ids import comparable_ids
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.correction_tables import CorrectionsRead, FileCorrection
from hmltc.index.corrections import CORRECTIONS, Corrections, correction_keys
from hmltc.scoring.decisions import successors
from hmltc.web.reviews.journal import BEFORE_ANY_REVIEW, FOLDER, Journal, ReviewDecision

_LABELS = pa.list_(pa.string())
_TABLE = pa.schema(
    [
        ("id", pa.string()),
        ("labels", _LABELS),  # those that count
        ("file_labels", _LABELS),  # null if no file has corrected the paper
        ("file_time", pa.timestamp("us", "UTC")),
    ]
)
# The rows' times again, beside the decisions, so that an index that is rebuilt round them still knows which is later.
_ROW_TIMES = f"{FOLDER}/row-times.parquet"


@dataclass(frozen=True)
class MergedCorrections:
    index: Location
    journal: Journal
    corrections: Corrections  # Its table is the one to store.
    rows_seen: dict[str, FileCorrection]  # also those that only an earlier index in this folder was given
    passed_over: list[str]  # each row or correction that has no effect, or not in full, with the reason
    notes: list[str]

    def save(self, version_folder: Location) -> None:
        (version_folder / CORRECTIONS).write_table(self.corrections.table)
        self.journal.save_copy(version_folder)
        # A folder that is lost is not made anew, since it may yet be put back.
        if not self.journal.recovered and (self.rows_seen or (self.index / _ROW_TIMES).exists()):
            (self.index / _ROW_TIMES).write_table(_combined(self.rows_seen, {}))


def merge_corrections(
    index: Location, stored: pa.Table | None, tonight: CorrectionsRead, taxonomy: Taxonomy
) -> MergedCorrections:
    """Of the last version's table, tonight's files, and the journal."""
    journal = Journal(index)
    decisions = _decisions_by_key(journal)
    from_files = file_corrections(stored)
    has_times = (index / _ROW_TIMES).exists()
    seen = file_corrections((index / _ROW_TIMES).read_table() if has_times else None) | from_files
    # A rebuilt index with no record of the rows knows only that none is newer than its file.
    is_undated = stored is None and not has_times

    passed_over = list(tonight.passed_over)
    for key, row in tonight.by_key.items():
        decision = decisions.get(key)
        if row.labels is None:
            from_files.pop(key, None)
            seen.pop(key, None)
            if decision:
                passed_over.append(f"{row.id}: deleted takes back no decision. Withdraw that in review")
            continue
        if key in seen and _have_same_topics(seen[key].labels, row.labels, taxonomy):
            row = replace(row, time=seen[key].time)
        elif decision and is_undated:
            row = replace(row, time=BEFORE_ANY_REVIEW)
        from_files[key] = row
        if decision and decision.time > row.time and set(decision.topics) != set(row.labels or ()):
            passed_over.append(f"{row.id}: a later decision in review counts instead")

    corrections = Corrections(_combined(from_files, decisions), taxonomy)
    notes = list(tonight.notes)
    if journal.recovered:
        notes.append(
            f"{index / FOLDER} has lost {journal.recovered:,} of the reviewers' entries, so the index's own copy of "
            "them is used. Decisions that no run had applied yet are only in a backup of that folder."
        )
    passed_over += corrections.lost_topics()
    return MergedCorrections(index, journal, corrections, seen | from_files, passed_over, notes)


def current_corrections(stored: pa.Table, index: Location) -> pa.Table:
    """The `id` and `labels` that the next `classify` would apply, if it were given no file."""
    return _combined(file_corrections(stored), _decisions_by_key(Journal(index))).select(["id", "labels"])


def file_corrections(stored: pa.Table | None) -> dict[str, FileCorrection]:
    """By the comparable form of the id. Release 0.1.0 stored only `id` and `labels`."""
    if not stored:
        return {}
    found = {}
    for key, row in zip(correction_keys(stored).to_pylist(), stored.to_pylist(), strict=True):
        labels = row.get("file_labels", row["labels"])
        if labels is not None:
            found[key] = FileCorrection(row["id"].strip(), labels, row.get("file_time") or BEFORE_ANY_REVIEW)
    return found


def _decisions_by_key(journal: Journal) -> dict[str, ReviewDecision]:
    decisions = sorted(journal.latest().values(), key=lambda decision: decision.time)
    keys = comparable_ids(pa.array([decision.paper for decision in decisions], pa.string()))
    return dict(zip(keys.to_pylist(), decisions, strict=True))


def _have_same_topics(first: list[str] | None, second: list[str], taxonomy: Taxonomy) -> bool:
    """A row stays the same row when a newer taxonomy replaces its topics."""

    def current(labels: list[str]) -> set[str]:
        return {new for id_ in labels for new in successors(id_, taxonomy) or [id_]}

    return first == second or current(first or []) == current(second)


def _combined(from_files: dict[str, FileCorrection], decisions: dict[str, ReviewDecision]) -> pa.Table:
    rows = []
    for key in sorted(from_files.keys() | decisions.keys()):
        row: dict[str, object] = {}
        from_file = from_files.get(key)
        decision = decisions.get(key)
        if from_file:
            row |= {"id": from_file.id, "labels": from_file.labels}
            row |= {"file_labels": from_file.labels, "file_time": from_file.time}
        if decision:
            row["id"] = decision.paper
            if from_file is None or decision.time > from_file.time:
                row["labels"] = list(decision.topics)
        rows.append(row)
    return pa.Table.from_pylist(rows, _TABLE)
