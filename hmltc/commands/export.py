"""`hmltc export`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import BinaryIO, NotRequired, cast

from hmltc.commands.options.base import OnePath, as_inputs, as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.export import ExportCommandOptions
from hmltc.core.errors import UsageError
from hmltc.core.folders import check_output, read_manifest
from hmltc.core.storage import Location
from hmltc.data.files.source import find_files_with_content
from hmltc.exporters.base import Exporter
from hmltc.exporters.bookmark import Bookmark
from hmltc.exporters.delivery import Delivery, HeldBackCounts, IndexDelivered, count_held_back
from hmltc.exporters.formats import EXPORTERS, find_exporter
from hmltc.exporters.heading_counts import HeadingCounts
from hmltc.exporters.marc.catalogue import CatalogueMerge, MergedRecordCounts
from hmltc.exporters.marc.partial import WRITERS
from hmltc.exporters.marc.subjects import LOCAL_SCHEME, SubjectCoder
from hmltc.exporters.options import ExportOptions, reasons_to_hold_back
from hmltc.exporters.output import Output
from hmltc.exporters.target import check_plain_file, check_replaceable, remember_export
from hmltc.index.index_versions import Version
from hmltc.tracking.runs import tracked

log = logging.getLogger(__name__)


class _Written(HeadingCounts):
    papers: int
    removed: int  # papers that have left the index
    left_out: int  # papers whose ids no record can have; with `into`, records that could not be written
    files: list[str]  # if `out` is a folder
    records: NotRequired[MergedRecordCounts]  # with `into`


class ExportResult(_Written, HeldBackCounts, IndexDelivered):
    """What `hmltc.export` returns. With several indexes, `version`, `since` and `bookmark` are the first one's."""

    out: str  # "-" for a stream
    to: str
    field_names: dict[str, str]
    indexes: list[IndexDelivered]
    covers_unloaded: bool  # whether it also holds the changes of the export that it replaced


@command(ExportCommandOptions)
def export(options: ExportCommandOptions) -> ExportResult:
    """Write an index in a form that a catalogue loads.

    Args:
        The fields of `ExportCommandOptions`.

    Returns:
        What was written, and where the bookmark stands.

    Raises:
        UsageError: An argument is wrong, or `out` is not hmltc's to write.
        InputError: The index is missing or damaged, or the catalogue could match none of its ids.
        BusyError: Another export holds the bookmark or `out`, or the version was cleared meanwhile.

    Example:
        >>> hmltc.export("index", to="marc", into="catalogue.mrc", out="merged.mrc", changed=True)["papers"]
    """
    indexes = [Location.of(path) for path in as_paths(options.index)]
    exporter = find_exporter(options.to)
    is_path = isinstance(options.out, str | os.PathLike | Location)
    target = Location.of(cast(str, options.out)) if is_path else cast(BinaryIO, options.out)
    records = find_files_with_content(as_paths(options.into))
    _check(indexes, target, exporter, [*map(Location.of, as_paths(options.into)), *records])

    with ExitStack() as stack:
        deliveries = [stack.enter_context(_delivery(index, target, options)) for index in indexes]
        first = deliveries[0]
        names = dict(first.field_names)
        exporter = exporter.for_index(exporter, first.version)
        about = {
            "to": options.to,
            "version": first.version.number,
            "since": first.since,
            "field_names": names,
        }
        run = stack.enter_context(tracked("export", about | {"out": _name(target)}))
        if options.into:
            written = _merge(deliveries, exporter, records, target, options)
        else:
            written = _write(first, exporter, target, about)
        if isinstance(target, Location) and not exporter.parts and not exporter.recognises(target):
            remember_export(target, indexes[0])
        held_back = count_held_back(deliveries)
        run.log_metrics({**written, **held_back})
        delivered = [delivery.finish(_name(target)) for delivery in deliveries]
    return ExportResult(
        out=str(target) if isinstance(target, Location) else "-",
        to=options.to,
        field_names=names,
        indexes=delivered,
        covers_unloaded=any(delivery.start and delivery.unloaded for delivery in deliveries),
        **delivered[0],
        **written,
        **held_back,
    )


def _check(
    indexes: Sequence[Location],
    target: "Location | BinaryIO",
    exporter: Exporter,
    records: Sequence[Location],
) -> None:
    for index, times in Counter(index.resolved() for index in indexes).items():
        read_manifest(index, "index")
        if times > 1:
            raise UsageError(f"{index} is given twice.")
    if not isinstance(target, Location):
        if exporter.parts:
            raise UsageError("This format is a folder of files, so it cannot be streamed. Name a folder.")
        return
    if any(_is_within(target, index) for index in indexes):
        raise UsageError(f"{target} is inside the index, which it could damage. Choose another output.")
    if any(_is_within(target, place) for place in records):
        raise UsageError(f"{target} is among the records of --into, so it stays. Choose another output.")
    if exporter.parts:
        check_output(target.resolved(), "export")
    else:
        check_plain_file(target)
        check_replaceable(target, [known.recognises for known in EXPORTERS.values()], indexes)


def _is_within(target: Location, place: Location) -> bool:
    return f"{target.resolved()}/".startswith(f"{place.resolved()}/")


def _name(target: "Location | BinaryIO") -> str:
    return str(target.resolved()) if isinstance(target, Location) else "-"


@contextmanager
def _delivery(
    index: Location, target: "Location | BinaryIO", options: ExportCommandOptions
) -> Iterator[Delivery]:
    """Of the index's current version. Only an export of changes takes the bookmark."""
    exporter = find_exporter(options.to)
    bookmark = Bookmark.of(index, options.to, options.bookmark)
    is_of_changes = options.changed or options.since is not None
    with bookmark.held() if is_of_changes and not options.keep_bookmark else nullcontext():
        version = Version.current(index)
        names = exporter.for_index(exporter, version).names(
            options.field_names or {}, bookmark.earlier_names()
        )
        delivery = Delivery(version, _content(options, version), bookmark, names)
        last_exported = bookmark.file.info().mtime_ns if is_of_changes else None
        if isinstance(target, Location):
            delivery.take_back(target.resolved())
        if is_of_changes:
            delivery.start_from(options.since, _name(target))
        if last_exported and not delivery.unloaded and _are_older(as_paths(options.into), last_exported):
            log.warning(
                "The records of --into are older than the last export, so an overlay would undo what has been edited "
                "since. Harvest or dump them again, and repeat this command before you load."
            )
        with delivery.reading():
            yield delivery


def _are_older(records: Sequence[OnePath], time_ns: int) -> bool:
    """A harvest's folder counts with its state, which each run writes even if no record has changed."""
    places = map(Location.of, records)
    files = [file for place in places for file in (place.files() if place.is_folder() else [place])]
    times = [file.info().mtime_ns or time_ns for file in files]
    return bool(times) and max(times) < time_ns


def _content(options: ExportCommandOptions, version: Version) -> ExportOptions:
    is_catalogue = find_exporter(options.to).updates
    return ExportOptions(
        held_back=reasons_to_hold_back(
            familiar_only=options.familiar_only or (is_catalogue and not options.include_unfamiliar),
            accepted_only=options.accepted_only,
        ),
        direct_only=options.direct_only,
        scheme=_for_index(options.scheme, options, version),
        uri_prefix=_for_index(options.uri_prefix, options, version),
        agency=options.agency,
        whole_records=bool(options.into),
        skip_indexed=options.skip_indexed,
        match_on=options.match_on,
    )


def _for_index(
    given: Sequence[str] | str | None, options: ExportCommandOptions, version: Version
) -> str | None:
    """One value for several indexes is meant for those whose vocabulary hmltc cannot tell."""
    values = as_inputs(given)
    indexes = [Location.of(path) for path in as_paths(options.index)]
    if len(values) == len(indexes):
        return values[indexes.index(version.index)]
    return values[0] if values and SubjectCoder(version.taxonomy).schemes == {LOCAL_SCHEME} else None


@contextmanager
def _opened(target: "Location | BinaryIO") -> Iterator[BinaryIO]:
    if isinstance(target, Location):
        with target.create() as sink:
            yield sink
    else:
        yield target
        target.flush()


def _write(
    delivery: Delivery, exporter: Exporter, target: "Location | BinaryIO", about: dict[str, object]
) -> _Written:
    output = Output(exporter, delivery)
    files = []
    if isinstance(target, Location) and exporter.parts:
        files = output.write_folder(target.resolved(), exporter.parts, about)
    else:
        with _opened(target) as sink:
            output.write_file(sink)
    counts = output.counts
    return _Written(
        papers=counts["papers"],
        removed=counts["removed"],
        left_out=counts["left_out"],
        files=files,
        **output.headings.counts(),
    )


def _merge(
    deliveries: Sequence[Delivery],
    exporter: Exporter,
    records: Sequence[Location],
    target: "Location | BinaryIO",
    options: ExportCommandOptions,
) -> _Written:
    encoding = options.encoding or deliveries[0].version.manifest["settings"].get("encoding")
    with CatalogueMerge.open(deliveries, WRITERS[options.to]) as merge:
        merge.merge(records, encoding)
        with _opened(target) as sink:
            sink.write(exporter.head({}).encode())
            merge.write(sink)
            sink.write(exporter.tail.encode())
        counts = merge.counts
        return _Written(
            papers=counts["papers"],
            removed=counts["removed"],
            left_out=counts["left_out"],
            files=[],
            records=merge.record_counts(),
            headings_added=counts["headings_added"],
            headings_removed=counts["headings_removed"],
        )
