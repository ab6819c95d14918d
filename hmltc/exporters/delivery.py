"""One index on its way to one catalogue: where it starts, what it changes there, and where the bookmark ends."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypedDict

import pyarrow as pa

from hmltc.core.completion import on_success
from hmltc.core.errors import BusyError, InputError, UsageError
from hmltc.core.folders import MANIFEST
from hmltc.core.storage import Location
from hmltc.exporters.bookmark import Bookmark, LastExport, Position
from hmltc.exporters.options import ExportOptions
from hmltc.exporters.selection import Changes, ExportSelection, IdSet
from hmltc.index.index_versions import Version

log = logging.getLogger(__name__)


class IndexDelivered(TypedDict):
    index: str
    version: int
    since: int | None  # the version after which changes were taken; None for the whole index
    bookmark: int  # the version after which the next export of changes starts


class HeldBackCounts(TypedDict):
    """The papers whose topics a catalogue does not get."""

    unfamiliar: int
    not_accepted: int
    withheld: int  # They have no row, since a new model has not read their records. They are not cleared.


@dataclass
class Delivery:
    """Until `start_from`, it is of the whole index, and leaves the bookmark alone."""

    version: Version
    options: ExportOptions
    bookmark: Bookmark
    field_names: Mapping[str, str] = field(default_factory=dict)
    start: Position | None = None
    sent_before: Position | None = None  # what the catalogue has been sent, if that is known
    unloaded: Position | None = None  # where the export started that this one replaces
    due: pa.StringArray | None = None  # Its writer sets the ids that it could not deliver.

    def __post_init__(self) -> None:
        if (
            "not_accepted" in self.options.held_back
            and self.version.manifest["settings"]["precision"] is None
        ):
            raise UsageError(
                f"--accepted-only needs an index that says which papers are accepted, unlike {self.version.index}. "
                "Classify with --precision, such as --precision 0.9, which rescores nothing."
            )

    @property
    def _layout(self) -> dict[str, str]:
        return {**self.field_names, **self.options.layout()}

    def take_back(self, out: Location) -> None:
        """Let no change be lost with the export that lies at `out`, whichever bookmark it was made under."""
        for other in Bookmark.all_of(self.version.index):
            if other.folder != self.bookmark.folder and other.take_back(out, is_own=False):
                log.warning(
                    "%s held changes that count as not loaded. The next --changed under the bookmark %s repeats them.",
                    out,
                    other.folder.name,
                )
        self.unloaded = self.bookmark.take_back(out, is_own=True)

    def start_from(self, since: int | None, out: str) -> None:
        """Take only the changes after a version, or else after the bookmark, and those of an unloaded export."""
        if since is not None and since > self.version.number:
            raise UsageError(
                f"--since takes a version from 0 to {self.version.number}, the index's newest; not {since}."
            )
        last = self.bookmark.read()
        position, doubt = self.position()
        if since is None:
            start = position
        elif last and not doubt and (since <= position.version or self.unloaded):
            # The repeat of an export that failed to load must also hold the papers that were due then.
            start = position.model_copy(update={"version": since, "due": tuple(last.due_files)})
        else:
            start = Position(version=since, held_back=self.options.held_back)
        self.start = self.sent_before = start.covering(self.unloaded) if self.unloaded else start
        if doubt and since is None:
            log.warning("%s, so every paper is exported.", doubt)
            if last and self._is_same_catalogue(last) and last.is_in_history(self.version):
                self.sent_before = last.position
        for reason in set(self.start.held_back) - set(self.options.held_back):
            log.warning(
                "Earlier exports held back %s papers. This one sends their topics.", reason.replace("_", " ")
            )
        if last and last.out not in (None, out):
            log.warning(
                "The last export under this bookmark went to %s, and this one goes on from there. If that was not "
                "loaded, load it first, or use --since %s. For a second catalogue, use --bookmark NAME.",
                last.out,
                last.since,
            )

    def position(self) -> tuple[Position, str | None]:
        """Where the bookmark stands. Or the beginning, with the reason if there is a bookmark that does not hold."""
        beginning = Position(held_back=self.options.held_back)
        last = self.bookmark.read()
        if last is None:
            return beginning, f"{self.bookmark.file} is damaged" if self.bookmark.file.exists() else None
        if not self._is_same_catalogue(last):
            return beginning, "The catalogue was built anew"
        if last.field_names != self._layout:
            return (
                beginning,
                "The options or field names have changed (fields no longer named keep their values)",
            )
        if not last.is_in_history(self.version):
            return beginning, "The index was rebuilt or restored since the last export"
        return last.position, None

    def _is_same_catalogue(self, last: LastExport) -> bool:
        return last.field_names.get("catalogue_id", "") == self.options.catalogue_id

    @property
    def since(self) -> int | None:
        return None if self.start is None else self.start.version

    @property
    def is_first(self) -> bool:
        """Whether the catalogue has been sent nothing before, as far as is known."""
        return self.sent_before is None or not self.sent_before.version

    @cached_property
    def selection(self) -> ExportSelection:
        if self.start is None:
            return ExportSelection(self.version, self.options, None)
        toggled = self.start.toggled(self.options.held_back)
        due = IdSet(self.bookmark.due_ids(self.start))
        return ExportSelection(self.version, self.options, Changes(self.start.version, due, toggled))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """An export does not hold up `classify`, which may clear the version that is being read."""
        try:
            self.version.check(thorough=not self.since)
            yield
        except InputError:
            if (self.version.folder / MANIFEST).exists():
                raise
            raise BusyError(
                f"Another run cleared version {self.version.number} of {self.version.index} while it was being "
                "exported. Export again."
            ) from None

    def finish(self, out: str, *, at_once: bool = False) -> IndexDelivered:
        """Move the bookmark once the whole command has succeeded, or else at once."""
        position = self.position()[0].version
        # An export that starts past the bookmark leaves a gap, which the next one must still fill.
        if self.start is not None and self.bookmark.is_held and self.start.version <= position:
            arguments = (self.version, self._layout, self.options.held_back)
            move = partial(self.bookmark.move, *arguments, start=self.start, out=out, due=self.due)
            if at_once:
                move()
            else:
                on_success(move)
            position = self.version.number
        return IndexDelivered(
            index=str(self.version.index), version=self.version.number, since=self.since, bookmark=position
        )


def count_held_back(deliveries: Sequence[Delivery]) -> HeldBackCounts:
    """Call once their rows have been read."""
    return HeldBackCounts(
        unfamiliar=sum(delivery.selection.counts["unfamiliar"] for delivery in deliveries),
        not_accepted=sum(delivery.selection.counts["not_accepted"] for delivery in deliveries),
        withheld=sum(len(data) for delivery in deliveries for data in delivery.version.table("withheld")),
    )
