"""Reading a cataloguer's table of corrections, for `classify` and `prepare` alike."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.core.storage import Location, PathLike
from hmltc.data.files.formulas import unguard_formula
from hmltc.data.files.source import find_files_with_content
from hmltc.data.ids import comparable_ids
from hmltc.data.paper_fields import SCHEMA
from hmltc.data.readers.base import Part, ReadOptions, Source
from hmltc.data.readers.fields import WrongColumnsError
from hmltc.data.readers.formats import FORMATS, find_sources
from hmltc.data.readers.kept import kept_columns
from hmltc.data.readers.notes import survey_of
from hmltc.data.readers.records import read_part
from hmltc.data.readers.values import flag
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.names import folded
from hmltc.scoring.decisions import successors

LABELS = pa.schema(map(SCHEMA.field, ("id", "labels")))

# Best first. A table may have several columns of one kind, such as topic, topic_2 and "Topic 3".
_STEMS = ("labels?", "topics?", "categor(?:y|ies)", "subjects?", "headings?")
_TOPIC_COLUMNS = [re.compile(rf"(?:{stem})[\s_.#-]*\d*", re.IGNORECASE) for stem in _STEMS]
_LIKE_TOPICS = re.compile("|".join(_STEMS), re.IGNORECASE)
_EXPORTED_COLUMNS = ("direct", "name", "path")  # of `export --to csv`
_NEEDED_COLUMNS = "must have a column named id, and one named labels or topics."

_Row = dict[str, Any]
"""A record with its `key`, the cells of `_EXPORTED_COLUMNS`, `further` labels, and `unused` columns of topics."""


@dataclass(frozen=True)
class FileCorrection:
    id: str  # as it was written
    labels: list[str] | None  # topic ids. None withdraws the paper's correction.
    time: datetime


@dataclass(frozen=True)
class CorrectionsRead:
    by_key: dict[str, FileCorrection] = field(default_factory=dict)  # by the comparable form of the id
    passed_over: list[str] = field(default_factory=list)  # each row that has no effect, with the reason
    notes: list[str] = field(default_factory=list)

    def table(self) -> pa.Table:
        """The `id` and `labels` of the corrections that were not withdrawn."""
        standing = [found for found in self.by_key.values() if found.labels is not None]
        return pa.Table.from_pylist([{"id": found.id, "labels": found.labels} for found in standing], LABELS)


def find_correction_tables(given: "PathLike | None") -> list[Source]:
    """The files, each set to give the topics of all its columns of topics. A blank file has no corrections."""
    return [_as_table(file) for file in find_files_with_content([given] if given else [])]


def _as_table(file: Location) -> Source:
    source, names = _opened(file, {})
    columns = _topic_columns(names)
    if columns:
        source, _ = _opened(file, {"labels": columns[0]})
    fields = FORMATS[source.format].fields(source) if source else {}
    # A file with no rows shows no names, and corrects nothing.
    if source is None or "id" not in fields or (names and not fields.keys() & {"labels", "deleted"}):
        found = f" It has: {', '.join(name[:40] for name in names[:30])}." if names else ""
        raise InputError(f"{file} {_NEEDED_COLUMNS}{found}")
    unused = [name for name in names if columns and name not in columns and _LIKE_TOPICS.search(name)]
    keep = {
        **{name: name for name in _EXPORTED_COLUMNS},
        **{f"further:{name}": name for name in columns[1:]},
        **{f"unused:{name}": name for name in unused},
    }
    return replace(source, keep=keep)


def _opened(file: Location, fields: dict[str, str]) -> tuple[Source | None, Sequence[str]]:
    """The file, unless its columns will not do, and their names."""
    try:
        (source,) = find_sources([file], ReadOptions(fields=fields))
    except WrongColumnsError as error:  # Its advice is for files of papers, to which --field applies.
        return None, error.names
    return source, survey_of(source).names


def _topic_columns(names: Sequence[str]) -> list[str]:
    for pattern in _TOPIC_COLUMNS:
        if found := [name for name in names if pattern.fullmatch(name.strip())]:
            return found
    return []


def read_corrections(given: "PathLike | None", taxonomies: Sequence[Taxonomy]) -> CorrectionsRead:
    """Each paper's last correction. A topic is looked up in each of the taxonomies in turn.

    A row that cannot be understood is passed over, so that a typo does not stop the night's run.
    """
    resolvers = [LabelResolver(taxonomy) for taxonomy in taxonomies]
    sources = find_correction_tables(given)
    found = CorrectionsRead()
    for source in sources:
        table = _CorrectionTable(source, resolvers)
        found.by_key.update(table.corrections())
        where = f"{source.file.name}, " if len(sources) > 1 else ""
        found.passed_over.extend(f"{where}line {line}: {fault}" for line, fault in sorted(table.faults))
        found.notes.extend(table.notes())
    return found


class _CorrectionTable:
    """One file. A later row for a paper replaces an earlier one, unless the table has a row for each topic."""

    def __init__(self, source: Source, resolvers: Sequence[LabelResolver]) -> None:
        self.faults: list[tuple[int, str]] = []
        self._source = source
        self._resolvers = resolvers
        self._fields = FORMATS[source.format].fields(source)
        self._rows = list(_read_rows(source))
        self._further = [column for name, column in source.keep.items() if name.startswith("further:")]
        self._has_topic_column = self._fields.get("labels", "").lower() == "topic"
        self._is_export = self._has_topic_column and any(row["direct"] for row in self._rows)
        self._has_names = any(row["name"] or row["path"] for row in self._rows)
        self._resolved = cache(self._resolve)

    def corrections(self) -> dict[str, FileCorrection]:
        # Never in the future, or a wrong date on a file would outrank decisions that are yet to be made.
        now = datetime.now(UTC)
        saved = min(now, self._source.file.info().mtime or now)
        return {
            key: FileCorrection(rows[-1]["id"], None if rows[-1]["deleted"] else self._topics(rows), saved)
            for key, rows in self._last_rows().items()
        }

    def notes(self) -> list[str]:
        unused = [name for name in survey_of(self._source).unused if name not in self._further]
        if self._is_export or not unused:
            return []
        return [
            f"{self._source.file}: not used: {', '.join(map(repr, unused[:20]))}. Topics are read from columns "
            "named topics, or topic, topic_2 and so on."
        ]

    def _last_rows(self) -> dict[str, list[_Row]]:
        """By key, the rows that make up each paper's last correction."""
        by_key: dict[str, list[_Row]] = {}
        last_key = None
        for row in self._rows:
            if fault := self._fault(row):
                self.faults.append((row["line"], fault))
                continue
            earlier = by_key.get(row["key"], [])
            if earlier and self._adds_to(earlier[-1], row, is_adjacent=row["key"] == last_key):
                earlier.append(row)
            else:
                by_key[row["key"]] = [row]
            last_key = row["key"]
        return by_key

    def _adds_to(self, earlier: _Row, row: _Row, *, is_adjacent: bool) -> bool:
        """An export may have been sorted in any way. A table with `deleted` is a log, in which rows replace."""
        if earlier["deleted"] or row["deleted"]:
            return False
        has_row_per_topic = self._has_topic_column and not self._further and "deleted" not in self._fields
        return self._is_export or (has_row_per_topic and is_adjacent)

    def _fault(self, row: _Row) -> str | None:
        if row["problem"]:
            return row["problem"]
        if row["made_id"]:
            return "no id"
        if row["deleted"]:
            return None
        if "labels" not in self._fields:
            raise InputError(
                f"{self._source.file} {_NEEDED_COLUMNS} Its line {row['line']} withdraws nothing."
            )
        if row["unused"] and not row["labels"] and not row["further"]:
            return f"it has no topic under {self._fields['labels']!r}, and {row['unused'][0]!r} is not read"
        unknown = [label for label in row["labels"] + row["further"] if not self._resolved(label)]
        return f"no topic {self._resolvers[0].explain(unknown[0])}" if unknown else None

    def _resolve(self, label: str) -> list[str]:
        """The topics that the first taxonomy to know the whole label gives."""
        if label in self._resolvers[0].taxonomy:
            return [label]
        written = pa.array([[label]], LABELS.field("labels").type)
        for resolver in self._resolvers:
            known, unknown = resolver.resolve(written)
            if len(known[0]) and not len(unknown[0]):
                return known[0].as_py()
        return []

    def _topics(self, rows: list[_Row]) -> list[str]:
        """An export also lists the ancestors of a paper's topics. Only what was typed in such a row counts."""
        topics: list[str] = []
        ancestors: list[tuple[_Row, str]] = []
        for row in rows:
            for topic in (topic for label in row["labels"] for topic in self._resolved(label)):
                if self._is_ancestor_row(row) and self._is_as_exported(topic, row):
                    ancestors.append((row, topic))
                else:
                    topics.append(topic)
                if self._has_typed_name(topic, row):
                    fault = f"the name {row['name']!r} is not read. To give that topic, type it under topic"
                    self.faults.append((row["line"], fault))
            topics += [topic for label in row["further"] for topic in self._resolved(label)]
        implied = self._ancestors(topics) if ancestors else set()
        for row, topic in ancestors:
            if topic not in implied and not _had_narrower(row, rows):
                fault = f"{topic!r} is not direct, nor above a topic that is. To give it, set direct to true"
                self.faults.append((row["line"], fault))
        return list(dict.fromkeys(topics))

    def _is_ancestor_row(self, row: _Row) -> bool:
        if not self._is_export or not row["direct"]:
            return False
        try:
            return not flag(row["direct"])
        except ValueError:
            raise InputError(
                f"{self._source.file}, line {row['line']}: direct is {row['direct']!r}. Write true or false."
            ) from None

    def _is_as_exported(self, topic: str, row: _Row) -> bool:
        """Whether the row's name and path are still those of its topic."""
        if not self._has_names:
            return True
        cells = [cell for cell in (row["name"], row["path"]) if cell]
        return bool(cells) and all(self._is_name_of(topic, cell) for cell in cells)

    def _has_typed_name(self, topic: str, row: _Row) -> bool:
        if not (self._is_export and row["name"] and row["path"]):
            return False
        return self._is_name_of(topic, row["path"]) and not self._is_name_of(topic, row["name"])

    def _is_name_of(self, topic: str, cell: str) -> bool:
        """Of a path, the last step counts."""
        written = folded(unguard_formula(cell).rpartition(" > ")[2])
        taxonomies = (resolver.taxonomy for resolver in self._resolvers if topic in resolver.taxonomy)
        return any(folded(taxonomy[topic].name.rpartition(" > ")[2]) == written for taxonomy in taxonomies)

    def _ancestors(self, topics: list[str]) -> set[str]:
        """With the topics themselves."""
        taxonomy = self._resolvers[0].taxonomy
        columns = [taxonomy.column[new] for topic in topics for new in successors(topic, taxonomy)]
        return {taxonomy.ids[column] for column in taxonomy.lineage[columns].indices}


def _had_narrower(row: _Row, rows: list[_Row]) -> bool:
    """Then the exported topic below it was typed over, and its ancestors go with it."""
    return any((other["path"] or "").startswith(f"{row['path']} > ") for other in rows)


def _read_rows(source: Source) -> Iterator[_Row]:
    for records in read_part(Part(source)):
        columns = {name: records[name] for name in ("id", "labels", "deleted", "line", "problem", "made_id")}
        columns |= kept_columns(records, source.keep) | {"key": comparable_ids(records["id"])}
        for row in pa.record_batch(columns).to_pylist():
            filled = [name for name in source.keep if row[name]]
            yield row | {
                "labels": row["labels"] or [],
                "further": [row[name] for name in filled if name.startswith("further:")],
                "unused": [source.keep[name] for name in filled if name.startswith("unused:")],
            }
