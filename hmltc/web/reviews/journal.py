"""Every decision that was made on an index, in `INDEX/review/`, which no version owns.

Each process writes files of its own, and replaces its latest one whole with every entry. So there is no lock, no
torn line after a kill, and no append, which object stores lack. Each version of the index keeps a copy of the
entries that it has applied, which stands in for any that the folder loses.
"""

import os
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, TypeVar

import pyarrow as pa
from pyarrow import fs
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders import MANIFEST, fingerprint
from hmltc.core.storage import Location
from hmltc.index.corrections import CORRECTIONS
from hmltc.index.index_versions import Version

FOLDER = "review"
ENTRIES_PER_FILE = 200
BEFORE_ANY_REVIEW = datetime.fromtimestamp(0, UTC)
_COPY = "journal.parquet"


class Conflict(UsageError):
    """Someone else has decided on the paper since it was shown."""


class _JournalEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    paper: str
    reviewer: str = ""


class ReviewDecision(_JournalEntry):
    """The topics that a cataloguer gave a paper. They replace all that it had."""

    kind: Literal["decision"] = "decision"
    topics: tuple[str, ...]
    rejected: tuple[str, ...] = ()
    queue: str = ""
    assigned: tuple[str, ...] = ()  # the direct topics that the model had given the paper
    accepted: bool | None = None  # whether `classify --precision` had accepted it
    model: str = ""  # a fingerprint of that model
    policy: str = ""  # and one of the threshold and other settings of `classify`


class Withdrawal(_JournalEntry):
    """Undoes a decision, so that the one before it counts again."""

    kind: Literal["withdrawal"] = "withdrawal"
    decision: str


_Entry = TypeVar("_Entry", ReviewDecision, Withdrawal)
_LINE: TypeAdapter[ReviewDecision | Withdrawal] = TypeAdapter(
    Annotated[ReviewDecision | Withdrawal, Field(discriminator="kind")]
)


class Journal:
    """The entries as of the last `refresh`, with this process's own. Threads may share it."""

    def __init__(self, index: Location) -> None:
        self._folder = index / FOLDER
        self._lock = threading.RLock()
        self._sizes: dict[str, int] = {}  # of the files as they were read
        self._entries: dict[str, dict[str, ReviewDecision | Withdrawal]] = {}  # by paper, then by id
        self._withdrawn: set[str] = set()
        self._latest: dict[str, ReviewDecision] = {}
        self._own_file = self._new_file()
        self._own_lines: list[bytes] = []
        self.refresh()
        lost = list(self._lost_entries(Version.current(index))) if (index / MANIFEST).exists() else []
        self._take_in(lost)
        self.recovered = len(lost)  # entries that only the index's current version still has

    def refresh(self) -> None:
        """Take in what other processes have written. Files only grow, so one of the same size is unchanged."""
        with self._lock:
            for name, size in _file_sizes(self._folder).items():
                if self._sizes.get(name) != size:
                    self._take_in(_read_entries(self._folder / name))
                    self._sizes[name] = size

    def latest(self) -> dict[str, ReviewDecision]:
        """By paper, the decision that counts."""
        with self._lock:
            return dict(self._latest)

    def entries(self, paper: str) -> list[ReviewDecision | Withdrawal]:
        """All that was done to the paper, oldest first."""
        with self._lock:
            return sorted(self._entries.get(paper, {}).values(), key=lambda entry: (entry.time, entry.id))

    def history(self, paper: str) -> list[ReviewDecision]:
        """The paper's decisions that were not undone, oldest first."""
        with self._lock:
            decisions = (entry for entry in self.entries(paper) if isinstance(entry, ReviewDecision))
            return [decision for decision in decisions if decision.id not in self._withdrawn]

    def made_in(self, queue: str) -> list[tuple[ReviewDecision, ReviewDecision]]:
        """For each paper that was decided in this queue, that decision and the paper's latest."""
        with self._lock:
            found = {
                paper: decision
                for paper in self._latest
                for decision in self.history(paper)
                if decision.queue == queue
            }
            return [(decision, self._latest[paper]) for paper, decision in found.items()]

    def decide(self, decision: ReviewDecision, expected: str | None = None) -> ReviewDecision:
        """On disk when this returns. A decision that is sent again, after a lost answer, is kept once.

        `expected` is the id of the paper's latest decision as the reviewer saw it, or empty if there was none.
        """
        with self._lock:
            self.refresh()
            known = self._entries.get(decision.paper, {}).get(decision.id)
            if isinstance(known, ReviewDecision):
                return known
            earlier = self._latest.get(decision.paper)
            if expected is not None and expected != (earlier.id if earlier else ""):
                raise Conflict(f"The decision on {decision.paper!r} has changed since the paper was shown.")
            if earlier and earlier.time >= decision.time:  # Another machine's clock is ahead of this one's.
                decision = decision.model_copy(update={"time": earlier.time + timedelta(microseconds=1)})
            return self._write(decision)

    def withdraw(self, paper: str, decision: str, reviewer: str = "") -> None:
        """Does nothing if the decision is unknown or undone already."""
        with self._lock:
            self.refresh()
            if any(standing.id == decision for standing in self.history(paper)):
                self._write(Withdrawal(paper=paper, decision=decision, reviewer=reviewer))

    def save_copy(self, version_folder: Location) -> None:
        with self._lock:
            entries = [entry for own in self._entries.values() for entry in own.values()]
        if entries:
            lines = [entry.model_dump_json() for entry in entries]
            table = pa.table({"id": [entry.id for entry in entries], "line": lines})
            (version_folder / _COPY).write_table(table)

    def _lost_entries(self, version: Version) -> Iterator[ReviewDecision | Withdrawal]:
        if (version.folder / _COPY).exists():
            known = {id_ for own in self._entries.values() for id_ in own}
            for row in (version.folder / _COPY).read_table().to_pylist():
                if row["id"] not in known:
                    yield _LINE.validate_json(row["line"])
        elif version.manifest["format_version"] == 2:
            # It has no copy, but the corrections that came from no file were decisions.
            for row in (version.folder / CORRECTIONS).read_table().to_pylist():
                if row["labels"] != row["file_labels"] and row["id"] not in self._entries:
                    time = (row["file_time"] or BEFORE_ANY_REVIEW) + timedelta(microseconds=1)
                    yield ReviewDecision(
                        id=fingerprint(row["id"]), time=time, paper=row["id"], topics=row["labels"]
                    )

    def _write(self, entry: _Entry) -> _Entry:
        if len(self._own_lines) >= ENTRIES_PER_FILE:
            self._own_file = self._new_file()
            self._own_lines = []
        lines = [*self._own_lines, entry.model_dump_json().encode() + b"\n"]
        content = b"".join(lines)
        self._own_file.write_bytes(content)
        _flush_folder(self._folder)
        self._own_lines = lines
        self._sizes[self._own_file.name] = len(content)
        self._take_in([entry])
        return entry

    def _new_file(self) -> Location:
        return self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"

    def _take_in(self, entries: Iterable[ReviewDecision | Withdrawal]) -> None:
        for entry in entries:
            self._entries.setdefault(entry.paper, {})[entry.id] = entry
            if isinstance(entry, Withdrawal):
                self._withdrawn.add(entry.decision)
            if standing := self.history(entry.paper):
                self._latest[entry.paper] = standing[-1]
            else:
                self._latest.pop(entry.paper, None)


def _file_sizes(folder: Location) -> dict[str, int]:
    store, path = folder.resolve()
    listed = store.get_file_info(fs.FileSelector(path, allow_not_found=True))
    files = [info for info in listed if info.is_file and not info.base_name.startswith(".")]
    return {info.base_name: info.size for info in files if info.extension == "jsonl"}


def _read_entries(file: Location) -> list[ReviewDecision | Withdrawal]:
    entries = []
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            entries.append(_LINE.validate_json(line))
        except ValidationError as error:
            raise InputError(
                f"{file}, line {number}, is damaged, or comes from a later release of hmltc: "
                f"{error.errors()[0]['msg']}. Restore the file from a backup, or delete that line."
            ) from None
    return entries


def _flush_folder(folder: Location) -> None:
    """Makes the renaming of a file outlast a power cut, on mounts that can do so."""
    if folder.is_local:
        with suppress(OSError):
            descriptor = os.open(folder.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
