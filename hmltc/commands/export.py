"""`hmltc export`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import BinaryIO, TypedDict

from hmltc.commands.options.command import command
from hmltc.commands.options.export import ExportCommandOptions
from hmltc.core.completion import on_success
from hmltc.core.errors import BusyError, InputError, UsageError
from hmltc.core.folders import read_manifest
from hmltc.core.storage import Location
from hmltc.exporters.bookmark import Bookmark
from hmltc.exporters.formats import find_exporter
from hmltc.exporters.options import ExportOptions
from hmltc.exporters.output import Output, check_target
from hmltc.exporters.rows import read_rows
from hmltc.index.index_versions import Version
from hmltc.tracking.runs import tracked

log = logging.getLogger(__name__)


class ExportResult(TypedDict):
    """What `hmltc.export` returns."""

    out: str  # "-" for a stream
    to: str
    version: int  # of the index
    since: int | None  # the version after which changes were taken; None for the whole index
    field_names: dict[str, str]
    papers: int
    removed: int
    left_out: int  # papers whose ids the format cannot hold
    files: list[str]  # if `out` is a folder
    bookmark: int  # the version after which the next `changed` starts


@command(ExportCommandOptions)
def export(options: ExportCommandOptions) -> ExportResult:
    """Write an index in a form that a catalogue loads.

    Args:
        The fields of `ExportCommandOptions`.

    Returns:
        What was written, and where the bookmark stands.

    Raises:
        UsageError: An argument is wrong, or `out` is not hmltc's to write.
        InputError: The index is missing or damaged.
        BusyError: Another export holds the bookmark or `out`, or the version was cleared meanwhile.

    Example:
        >>> hmltc.export("index", to="solr", out="updates.json", changed=True)["papers"]
    """
    folder = Location.of(options.index)
    exporter = find_exporter(options.to)
    target = (
        Location.of(options.out) if isinstance(options.out, str | os.PathLike | Location) else options.out
    )
    mark = Bookmark.of(folder, options.to, options.bookmark)
    _check(folder, target, options.since)
    check_target(target, exporter)
    with nullcontext() if options.keep_bookmark else mark.held():
        version = Version.current(folder)
        exporter = exporter.with_kept(exporter, version.kept)
        names = exporter.names(options.field_names or {}, mark.earlier_names())
        layout = names | options.content.given()
        output = Output(exporter, names)
        position, doubt = mark.position(version, layout)
        if options.changed and doubt:
            log.warning("%s, so every paper is exported.", doubt)
        since = position if options.changed else options.since
        files = _write(version, since, output, options.content, target, options.to)
        # An export that starts past the bookmark leaves a gap, which the next `changed` must still fill.
        if mark.is_held and (since or 0) <= position:
            on_success(partial(mark.move, version, since, layout))
            position = version.number
    return ExportResult(
        out=_name_of(target),
        to=options.to,
        version=version.number,
        since=since,
        field_names=names,
        papers=output.counts["papers"],
        removed=output.counts["removed"],
        left_out=output.counts["left_out"],
        files=files,
        bookmark=position,
    )


def _name_of(target: "Location | BinaryIO") -> str:
    return str(target) if isinstance(target, Location) else "-"


def _check(index: Location, target: "Location | BinaryIO", since: int | None) -> None:
    newest = read_manifest(index, "index")["version"]
    if since is not None and since > newest:
        raise UsageError(f"--since takes a version from 0 to {newest}, the index's newest; not {since}.")
    if isinstance(target, Location) and f"{target}/".startswith(f"{index}/"):
        raise UsageError(f"{target} is inside the index, which it could damage. Choose another output.")


def _write(
    version: Version,
    since: int | None,
    output: Output,
    options: ExportOptions,
    target: "Location | BinaryIO",
    to: str,
) -> list[str]:
    about = {"to": to, "version": version.number, "since": since, "field_names": output.names}
    with tracked("export", about | {"out": _name_of(target)}) as run, _while_kept(version):
        version.check(thorough=not since)
        with_removed = output.exporter.updates or since is not None
        rows = read_rows(version, since, with_removed=with_removed, options=options)
        files = output.write(rows, target, about)
        run.log_metrics(output.counts)
    return files


@contextmanager
def _while_kept(version: Version) -> Iterator[None]:
    """An export does not hold up `classify`, which may clear the version that is being read."""
    try:
        yield
    except InputError:
        if Version.current(version.index).number == version.number:
            raise
        raise BusyError(
            f"Another run cleared version {version.number} of {version.index} while it was being exported. "
            "Export again."
        ) from None
