"""The papers that `prepare` and `classify` are given: files, and Spark tables."""

import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from hmltc.commands.options.base import TABLE_PREFIX, PathsOrTables, as_inputs, is_table
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import content_stamp
from hmltc.data.readers.base import FIELDS, ReadOptions, Source
from hmltc.data.readers.formats import find_changes, find_sources
from hmltc.data.readers.notes import reading_notes


@dataclass(frozen=True)
class OpenInputs:
    sources: list[Source]
    notes: list[str]  # on the tables


@dataclass(frozen=True)
class PaperInputs:
    """Files are recognised at once. A table is not touched until `opened`."""

    items: list[Any]  # sources and tables, in the order given
    options: ReadOptions
    may_be_empty: bool

    @classmethod
    def find(cls, given: PathsOrTables, options: ReadOptions, *, may_be_empty: bool = False) -> "PaperInputs":
        find = find_changes if may_be_empty else find_sources
        items: list[Any] = []
        runs = [(are_tables, list(run)) for are_tables, run in groupby(as_inputs(given), is_table)]
        for are_tables, run in runs or [(False, [])]:
            items += run if are_tables else find(run, options)
        return cls(items, options, may_be_empty)

    @property
    def files(self) -> list[Source]:
        return [item for item in self.items if isinstance(item, Source)]

    def stamp(self) -> str:
        """Nothing tells whether a table has changed, so with one the stamp is always new."""
        if len(self.files) < len(self.items):
            return uuid.uuid4().hex[:16]
        return content_stamp(source.file for source in self.files)

    @contextmanager
    def opened(
        self, scratch: Location, keep: Mapping[str, str] | None = None, wanted: Collection[str] = FIELDS
    ) -> Iterator[OpenInputs]:
        """All the inputs as files. The copies of tables lie in `scratch` until the block ends.

        The notes on tables are about the `wanted` fields.
        """
        sources: list[Source] = []
        notes: list[str] = []
        scratch.delete()  # A run that was killed leaves its copies.
        try:
            for number, item in enumerate(self.items):
                if isinstance(item, Source):
                    sources.append(replace(item, keep=keep or {}))
                else:
                    copy = self._copied(item, keep or {}, wanted, scratch / str(number))
                    sources += copy.sources
                    notes += copy.notes
            yield OpenInputs(sources, notes)
        finally:
            scratch.delete()

    def _copied(
        self, table: Any, keep: Mapping[str, str], wanted: Collection[str], folder: Location
    ) -> OpenInputs:
        from hmltc.engines.spark.tables import copy_table

        is_named = isinstance(table, str)
        label = table if is_named else "DataFrame"
        copy = copy_table(
            table.removeprefix(TABLE_PREFIX) if is_named else table, label, self.options, keep, folder
        )
        if not copy.sources and not self.may_be_empty:
            raise InputError(f"{label} has no rows.")
        return OpenInputs(copy.sources, reading_notes(copy.sample, wanted))
