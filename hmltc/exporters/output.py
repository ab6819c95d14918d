"""Writing an export to a stream, a file or a folder, so that nothing half-written looks finished."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders import staging
from hmltc.core.folders.writing import STAGED_SUFFIX
from hmltc.core.storage import Location
from hmltc.exporters.base import Exporter, Parts
from hmltc.exporters.delivery import Delivery
from hmltc.exporters.heading_counts import HeadingCounter
from hmltc.exporters.rows import Rows
from hmltc.exporters.target import PART

log = logging.getLogger(__name__)


class Output:
    """The papers of one delivery, in one format."""

    def __init__(self, exporter: Exporter, delivery: Delivery) -> None:
        if exporter.ids:
            exporter.ids.check(delivery.version)
        self.counts: Counter[str] = Counter(papers=0, removed=0, left_out=0)
        self.headings = HeadingCounter(delivery)
        self._exporter = exporter
        self._delivery = delivery
        self._names = delivery.field_names

    def rows(self) -> Iterator[Rows]:
        """Without the papers whose ids the catalogue cannot match. `count` those that reach it."""
        rule = self._exporter.ids
        for given in self._delivery.selection.rows(as_updates=self._exporter.updates):
            rows = given
            if rule and (fits := rule.fits(given["id"])).false_count:
                rows = given.filter(fits)
                if not given.are_removed:
                    self._leave_out(given["id"].filter(pc.invert(fits)), rule.advice)
            if len(rows):
                yield rows

    def count(self, rows: Rows) -> None:
        self.counts["removed" if rows.are_removed else "papers"] += len(rows)
        self.headings.add(rows)

    def _counted_rows(self) -> Iterator[Rows]:
        for rows in self.rows():
            self.count(rows)
            yield rows

    def _leave_out(self, ids: pa.StringArray, advice: str) -> None:
        if not self.counts["left_out"]:
            log.warning(
                "Leaving out papers whose ids no record can have, such as %.60r. %s", ids[0].as_py(), advice
            )
        self.counts["left_out"] += len(ids)

    def texts(self, rows: Rows) -> list[bytes]:
        """One for each paper."""
        return self._exporter.render(rows, self._names).cast(pa.binary()).to_pylist()

    def write_file(self, sink: BinaryIO) -> None:
        exporter = self._exporter
        if exporter.write:
            exporter.write((exporter.render(rows, self._names) for rows in self._counted_rows()), sink)
            return
        separator = exporter.separator.encode()
        gap = b""
        sink.write(exporter.head(self._names).encode())
        for rows in self._counted_rows():
            sink.write(gap + separator.join(self.texts(rows)))
            gap = separator
        sink.write(exporter.tail.encode())

    def write_folder(self, folder: Location, parts: Parts, about: Mapping[str, Any]) -> list[str]:
        """Gives the names of the files."""
        names = []
        with staging(folder, "export") as staged:
            try:
                for number, (kind, texts) in enumerate(self._parts(self._counted_rows(), parts), 1):
                    name = f"{kind}-{number:06d}{parts.suffix}"
                    (staged.files / f"{name}{STAGED_SUFFIX}").write_bytes(self._whole(texts))
                    names.append(name)
                # By pattern too, since a run that died while publishing left parts and no manifest.
                staged.publish({**about, **self.counts, "files": names}, replaces=PART)
            finally:
                staged.work.delete()
        return names

    def _whole(self, texts: list[bytes]) -> bytes:
        body = self._exporter.separator.encode().join(texts)
        return self._exporter.head(self._names).encode() + body + self._exporter.tail.encode()

    def _parts(self, batches: Iterable[Rows], parts: Parts) -> Iterator[tuple[str, list[bytes]]]:
        """Removed papers get files of their own: the catalogue may have lost them too, and refuse the file."""
        kind = "part"
        held: list[bytes] = []
        size = 0
        for rows in batches:
            coming = "removed" if rows.are_removed else "part"
            for text in self.texts(rows):
                if held and (coming != kind or len(held) == parts.papers or size + len(text) > parts.bytes):
                    yield kind, held
                    held = []
                    size = 0
                held.append(text)
                kind = coming
                size += len(text)
        if held:
            yield kind, held
