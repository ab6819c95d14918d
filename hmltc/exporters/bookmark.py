"""How far a catalogue has been brought. When in doubt a bookmark lags, since a repeated update does no harm."""

import logging
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, ValidationError

from hmltc.core.errors import InputError, UsageError
from hmltc.core.locks import lock
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.exporters.options import Reason
from hmltc.exporters.selection import FLAGS
from hmltc.exporters.target import holds_export
from hmltc.index import stored_rows
from hmltc.index.index_versions import Version

log = logging.getLogger(__name__)

_FORMAT_VERSION = 3
_FILE = "bookmark.json"
_HEADINGS = pa.schema(map(stored_rows.SHOWN.field, ("id", "direct", *FLAGS)))
_BATCH_ROWS = 65_536
_ANYWHERE = ""  # Earlier formats did not record where an export went.
_MOST_OUTPUTS = 100


class Position(BaseModel):
    """What a catalogue has: the index's rows as of one version, apart from the papers that are due."""

    model_config = ConfigDict(frozen=True)

    version: int = 0
    held_back: tuple[Reason, ...] = ()  # It lacks the topics of the papers with these reasons.
    unsure: tuple[Reason, ...] = ()  # For these reasons, it may have or lack them.
    due: tuple[str, ...] = ()  # files of ids, in the bookmark's folder

    def covering(self, earlier: "Position") -> "Position":
        """The position from which an export brings the catalogue up to date, whichever of the two it is at."""
        return Position(
            version=min(self.version, earlier.version),
            held_back=earlier.held_back,
            unsure=tuple(sorted({*earlier.unsure, *self.toggled(earlier.held_back)})),
            due=tuple(sorted({*self.due, *earlier.due})),
        )

    def toggled(self, held_back: tuple[Reason, ...]) -> tuple[Reason, ...]:
        """The reasons whose papers must be sent again by an export that holds back these."""
        return tuple({*self.unsure} | (set(self.held_back) ^ set(held_back)))


class LastExport(BaseModel):
    """What `bookmark.json` holds."""

    format_version: int = _FORMAT_VERSION
    index_id: str | None = None  # since format version 2
    version: int
    identity: str  # that version's stamp
    since: int | None = None  # where the export started, for an operator who needs it again
    field_names: dict[str, str]  # with the options that bear on every paper
    out: str | None = None
    position: Position
    outputs: dict[str, Position] = {}  # where exports of changes were written, and where each one started

    def is_in_history(self, current: Version) -> bool:
        """Whether the current version descends from the one that was exported."""
        if (
            self.index_id not in (None, current.manifest["index_id"])
            or not 0 < self.version <= current.number
        ):
            return False
        # An index that was restored from a backup keeps its id, and uses some numbers a second time.
        return current.lineage.get(self.version) in (None, self.identity)

    @property
    def due_files(self) -> set[str]:
        return {name for position in (self.position, *self.outputs.values()) for name in position.due}


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Until format 3, only `--familiar-only` held a paper back."""
    names = dict(stored["field_names"])
    held_back = ["unfamiliar"] if names.pop("familiar_only", None) else []
    since = stored.get("since")
    outputs = {} if since is None else {_ANYWHERE: {"version": since, "held_back": held_back}}
    position = {"version": stored["version"], "held_back": held_back}
    added = {"field_names": names, "position": position, "outputs": outputs}
    return stored | added | {"format_version": _FORMAT_VERSION}


@dataclass
class Bookmark:
    folder: Location
    is_held: bool = False

    @classmethod
    def of(cls, index: Location, to: str, label: str | None) -> "Bookmark":
        if label is not None and not re.fullmatch(r"[\w-]{1,100}", label, re.ASCII):
            raise UsageError(f"A bookmark's name has letters, digits, _ and -, unlike {label!r}.")
        return cls(index / "exports" / (f"{to}.{label}" if label else to))

    @classmethod
    def all_of(cls, index: Location) -> list["Bookmark"]:
        exports = index / "exports"
        return (
            [cls(folder) for folder in exports.children() if folder.is_folder()]
            if exports.is_folder()
            else []
        )

    @property
    def file(self) -> Location:
        return self.folder / _FILE

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other exports from this bookmark. An index that cannot be written can still be exported."""
        with ExitStack() as stack:
            try:
                self.folder.make_folder()
                stack.enter_context(lock(self.folder))
                self.is_held = True
            except (OSError, UsageError) as error:
                log.warning("The bookmark cannot move, so --changed will repeat this export. %s", error)
            yield

    def read(self) -> LastExport | None:
        """None if there has been no export, or the bookmark is damaged."""
        if not self.file.exists():
            return None
        try:
            stored = self.file.read_json()
            format_version = int(stored["format_version"])
        except (InputError, KeyError, TypeError, ValueError):
            return None
        check_format_version(self.file, max(format_version, 1), _FORMAT_VERSION)
        try:
            last = LastExport.model_validate(_migrated(stored) if format_version < 3 else stored)
        except (KeyError, TypeError, ValidationError):
            return None
        return last if all((self.folder / name).exists() for name in last.due_files) else None

    def earlier_names(self) -> Mapping[str, str] | None:
        """The field names of the last export, if they are known."""
        last = self.read()
        return last.field_names if last else None

    def due_ids(self, position: Position) -> Iterator[pa.StringArray]:
        for name in position.due:
            yield from (batch["id"] for batch in (self.folder / name).read_batches(_BATCH_ROWS))

    def headings_at(self, current: Version, number: int) -> Iterator[pa.RecordBatch]:
        """Each paper's direct topics in an earlier version. Raises `InputError` if nothing has kept them."""
        copy = self._headings_file(current, number)
        if copy.exists():
            return copy.read_batches(_BATCH_ROWS)
        return stored_rows.read_rows(Version.numbered(current.index, number), _HEADINGS.names)

    def _headings_file(self, current: Version, number: int) -> Location:
        return self.folder / f"headings-{current.lineage.get(number)}.parquet"

    def _copy_headings(self, version: Version) -> None:
        """The index may clear this version before the next export, which counts its changes against it."""
        copy = self._headings_file(version, version.number)
        if copy.exists():
            return
        with suppress(InputError), copy.create() as sink, pq.ParquetWriter(sink, _HEADINGS) as writer:
            for rows in stored_rows.read_rows(version, _HEADINGS.names):
                writer.write_batch(rows)

    def take_back(self, out: Location, *, is_own: bool) -> Position | None:
        """Call before `out` is replaced. An export of changes that still lies there has not been loaded.

        The bookmark then goes back to where that export started, which this gives.
        """
        last = self.read()
        if last is None:
            return None
        start = last.outputs.pop(str(out), None)
        is_unloaded = holds_export(out)
        if is_own and is_unloaded:
            start = start or last.outputs.pop(_ANYWHERE, None)
        if start is None:
            return None
        if is_unloaded:
            last.position = last.position.covering(start)
        with suppress(OSError, UsageError), ExitStack() as stack:  # The index may be read-only.
            if not self.is_held:
                stack.enter_context(lock(self.folder))
            self.file.write_json(last.model_dump())
        return start if is_unloaded else None

    def move(
        self,
        version: Version,
        layout: Mapping[str, str],
        held_back: tuple[Reason, ...],
        *,
        start: Position,
        out: str,
        due: pa.StringArray | None,
    ) -> None:
        """Record an export that began at `start`, and delivered all of this version but the papers `due`."""
        due_files: tuple[str, ...] = ()
        if due is not None and len(due):
            due_files = (f"due-{uuid.uuid4().hex}.parquet",)
            (self.folder / due_files[0]).write_table(pa.table({"id": due}))
        self._copy_headings(version)
        earlier = self.read()
        outputs = _still_lying(earlier.outputs) if earlier else {}
        last = LastExport(
            index_id=version.manifest["index_id"],
            version=version.number,
            identity=version.stamp,
            since=start.version,
            field_names=dict(layout),
            out=out,
            position=Position(version=version.number, held_back=held_back, due=due_files),
            outputs=outputs | {out: start},
        )
        self.file.write_json(last.model_dump())
        copies = {self._headings_file(version, number).name for number in (start.version, version.number)}
        for file in self.folder.children():
            if file.name.endswith(".parquet") and file.name not in last.due_files | copies:
                file.delete()


def _still_lying(outputs: Mapping[str, Position]) -> dict[str, Position]:
    """An address in a store is recorded without its keys, so it cannot be looked at again from here."""
    newest = list(outputs.items())[-_MOST_OUTPUTS:]
    return {
        place: start
        for place, start in newest
        if "://" in place or (place.startswith("/") and holds_export(Location(place)))
    }
