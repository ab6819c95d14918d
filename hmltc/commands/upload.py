"""`hmltc load`."""

import logging

import numpy as np
import pyarrow as pa

from hmltc.commands.options.command import command
from hmltc.commands.options.export import UploadOptions
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint, read_manifest
from hmltc.core.storage import Location
from hmltc.exporters.bookmark import Bookmark
from hmltc.exporters.delivery import Delivery, HeldBackCounts, IndexDelivered, count_held_back
from hmltc.exporters.heading_counts import HeadingCounts
from hmltc.exporters.opensearch import ID_ADVICE, OPENSEARCH
from hmltc.exporters.opensearch_server import OpenSearchIndex, Refusal
from hmltc.exporters.options import ExportOptions, reasons_to_hold_back
from hmltc.exporters.output import Output
from hmltc.index.index_versions import Version
from hmltc.tracking.runs import tracked

log = logging.getLogger(__name__)


class UploadResult(IndexDelivered, HeadingCounts, HeldBackCounts):
    """What `hmltc.upload` returns."""

    url: str  # without any password
    to: str
    papers: int  # whose records were updated
    removed: int  # papers that have left the index, and whose records were cleared
    missing: int  # papers for which the server has no record; they are still due
    left_out: int  # papers whose ids no record can have


@command(UploadOptions)
def upload(options: UploadOptions) -> UploadResult:
    """Send what has changed in an index to a search engine. This is the command `hmltc load`.

    Each address has a bookmark of its own, which moves only for the updates that arrived.

    Args:
        The fields of `UploadOptions`.

    Returns:
        What arrived, and where the bookmark stands.

    Raises:
        UsageError: An argument is wrong, or the server refuses the account.
        InputError: The server has no such index, an update would harm it, or it refused some updates.
        ClusterError: The server cannot be reached, or stays too busy.

    Example:
        >>> hmltc.upload("index", to="opensearch", url="http://localhost:9200/papers")["papers"]
    """
    folder = Location.of(options.index)
    read_manifest(folder, "index")
    server = OpenSearchIndex(options.url)
    server.check()
    bookmark = Bookmark.of(folder, f"load-{options.to}", fingerprint(server.url))
    held_back = reasons_to_hold_back(
        familiar_only=not options.include_unfamiliar, accepted_only=options.accepted_only
    )
    content = ExportOptions(held_back, options.direct_only, catalogue_id=server.uuid())
    with bookmark.held():
        version = Version.current(folder)
        exporter = OPENSEARCH.for_index(OPENSEARCH, version)
        delivery = Delivery(version, content, bookmark, exporter.names(options.field_names or {}))
        delivery.start_from(options.since, server.url)
        about = {"to": options.to, "url": server.url, "version": version.number, "since": delivery.since}
        with tracked("load", about, about=server.url) as run, delivery.reading():
            output = Output(exporter, delivery)
            missing, failed = _send(output, server)
            if missing and delivery.is_first and not output.counts["papers"] and not failed:
                raise InputError(
                    f"{server.url} has no record for any paper, such as {missing[0]!r:.80}. {ID_ADVICE}"
                )
            delivery.due = pa.array([*missing, *failed], pa.string())
            # A failure below must not keep the bookmark from what did arrive.
            delivered = delivery.finish(server.url, at_once=bool(failed))
            result = UploadResult(
                url=server.url,
                to=options.to,
                papers=output.counts["papers"],
                removed=output.counts["removed"],
                missing=len(missing),
                left_out=output.counts["left_out"],
                **delivered,
                **output.headings.counts(),
                **count_held_back([delivery]),
            )
            run.log_metrics(result)
            _report(server, missing, failed, arrived=result["papers"] + result["removed"])
    return result


def _send(output: Output, server: OpenSearchIndex) -> tuple[list[str], dict[str, Refusal]]:
    """Gives the ids of the papers that have no record, and the updates that failed."""
    missing = []
    failed = {}
    for rows in output.rows():
        ids = rows["id"].to_pylist()
        has_arrived = np.ones(len(ids), dtype=bool)
        for position, refusal in server.update(output.texts(rows)):
            has_arrived[position] = False
            if not refusal.is_missing:
                failed[ids[position]] = refusal
            elif not rows.are_removed:  # A paper that left the index has most often left the catalogue too.
                missing.append(ids[position])
        output.count(rows.filter(has_arrived))
    return missing, failed


def _report(server: OpenSearchIndex, missing: list[str], failed: dict[str, Refusal], arrived: int) -> None:
    if missing:
        log.warning("Some papers have no record in %s, such as %.60r.", server.url, missing[0])
    if failed:
        examples = "".join(f"\n  {id_!r:.60}: {refusal.reason}" for id_, refusal in list(failed.items())[:3])
        raise InputError(
            f"{server.url} took {arrived:,} updates and refused {len(failed):,}, which the next load sends again. "
            f"The first:{examples}"
        )
