"""How far a catalogue has been brought. When in doubt a bookmark lags, since a repeated update does no harm."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from hmltc.core.errors import InputError, UsageError
from hmltc.core.locks import lock
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.exporters.base import Names
from hmltc.index.index_versions import Version

log = logging.getLogger(__name__)

_FORMAT_VERSION = 2


class _StoredBookmark(TypedDict):
    format_version: int
    index_id: NotRequired[str | None]  # since format version 2
    version: int
    identity: str  # that version's stamp
    since: int | None  # where the export started, for an operator who needs it again
    field_names: dict[str, str]


@dataclass
class Bookmark:
    folder: Location
    is_held: bool = False

    @classmethod
    def of(cls, index: Location, to: str, label: str | None) -> "Bookmark":
        if label is not None and not re.fullmatch(r"[\w-]{1,100}", label, re.ASCII):
            raise UsageError(f"A bookmark's name has letters, digits, _ and -, unlike {label!r}.")
        return cls(index / "exports" / (f"{to}.{label}" if label else to))

    @property
    def _file(self) -> Location:
        return self.folder / "bookmark.json"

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

    def position(self, current: Version, names: Names) -> tuple[int, str | None]:
        """The version that was last exported. Or 0, with the reason if there is a bookmark that does not hold.

        `names` are the field names, with any option that changes what is written.
        """
        if not self._file.exists():
            return 0, None
        stored = self._read()
        if stored is None:
            return 0, f"{self._file} is damaged"
        check_format_version(self._file, stored["format_version"], _FORMAT_VERSION)
        if stored["field_names"] != names:
            return 0, "The options or field names have changed (fields no longer named keep their values)"
        if not _is_in_history(stored, current):
            return 0, "The index was rebuilt or restored since the last export"
        return stored["version"], None

    def earlier_names(self) -> Names | None:
        """The field names of the last export, if they are known."""
        stored = self._read() if self._file.exists() else None
        return stored.get("field_names") if stored else None

    def _read(self) -> _StoredBookmark | None:
        with suppress(InputError):
            stored = self._file.read_json()
            match stored:
                case {"format_version": int(found)} if found > _FORMAT_VERSION:
                    return stored
                case {"format_version": 1 | 2, "version": int(), "identity": str(), "field_names": dict()}:
                    return stored
        return None

    def move(self, version: Version, since: int | None, names: Names) -> None:
        stored = _StoredBookmark(
            format_version=_FORMAT_VERSION,
            index_id=version.manifest["index_id"],
            version=version.number,
            identity=version.stamp,
            since=since,
            field_names=dict(names),
        )
        self._file.write_json(stored)


def _is_in_history(stored: _StoredBookmark, current: Version) -> bool:
    """Whether the current version descends from the one that was exported."""
    if stored.get("index_id") not in (None, current.manifest["index_id"]):
        return False
    if not 0 < stored["version"] <= current.number:
        return False
    # An index that was restored from a backup keeps its id, and uses some numbers a second time.
    return current.lineage.get(stored["version"]) in (None, stored["identity"])
