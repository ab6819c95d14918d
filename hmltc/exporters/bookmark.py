"""How far a catalogue has been brought. When in doubt a bookmark lags, since a repeated update does no harm."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from hmltc.errors import InputError, UsageError
from hmltc.exporters.base import Names
from hmltc.folders import MANIFEST, fingerprint
from hmltc.index.store import Version, version_folder
from hmltc.locks import lock
from hmltc.storage import Location

log = logging.getLogger(__name__)

_FORMAT_VERSION = 1


@dataclass
class Bookmark:
    folder: Location
    names: Names
    is_held: bool = False

    @classmethod
    def of(cls, index: Location, to: str, label: str | None, names: Names) -> "Bookmark":
        if label is not None and not re.fullmatch(r"[\w-]{1,100}", label, re.ASCII):
            raise UsageError(f"A bookmark's name has letters, digits, _ and -, unlike {label!r}.")
        return cls(index / "exports" / (f"{to}.{label}" if label else to), names)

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

    def position(self, current: Version) -> tuple[int, str | None]:
        """The version that was last exported. Or 0, with the reason if there is a bookmark that does not hold."""
        if not self._file.exists():
            return 0, None
        with suppress(InputError, KeyError, TypeError):
            stored = self._file.read_json()
            if stored["format_version"] > _FORMAT_VERSION:
                raise UsageError(f"A newer hmltc wrote {self._file}. Upgrade hmltc.")
            if stored["field_names"] != self.names:
                return 0, "The field names have changed (fields that are no longer named keep their values)"
            if not _is_in_history(stored["version"], stored["identity"], current):
                return 0, "The index was rebuilt or restored since the last export"
            return stored["version"], None
        return 0, f"{self._file} is damaged"

    def move(self, version: Version, since: int | None) -> None:
        place = {"version": version.number, "identity": _identity(version.manifest), "since": since}
        self._file.write_json({"format_version": _FORMAT_VERSION, **place, "field_names": self.names})


def _identity(manifest: Any) -> str:
    return fingerprint(manifest["created"], manifest["files"])


def _is_in_history(number: int, identity: str, current: Version) -> bool:
    if not 0 < number <= current.number:
        return False
    manifest = version_folder(current.index, number) / MANIFEST
    return not manifest.exists() or _identity(manifest.read_json()) == identity
