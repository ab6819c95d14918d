"""Writing an export to a stream, a file or a folder, so that nothing half-written looks finished."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import UsageError
from hmltc.core.folders import check_output, staging
from hmltc.core.folders.writing import STAGED_SUFFIX
from hmltc.core.storage import Location
from hmltc.exporters.base import Exporter, Names, Parts
from hmltc.exporters.rows import Rows

log = logging.getLogger(__name__)

_PART = re.compile(r"(part|removed)-\d{6}\.\w+")


def check_target(target: "Location | BinaryIO", exporter: Exporter) -> None:
    if not isinstance(target, Location):
        if exporter.parts:
            raise UsageError("This format is a folder of files, so it cannot be streamed. Name a folder.")
    elif exporter.parts:
        check_output(target, "export")
    elif target.is_folder():
        raise UsageError(f"{target} is a folder. Name a file.")
    elif _is_special(target):
        raise UsageError(f"{target} is not a plain file. For standard output, write: --out -")


def _is_special(file: Location) -> bool:
    """Whether it is a device or a pipe, which moving the finished file into place would replace."""
    return file.is_local and file.exists() and (file.parent.path == "/dev" or not Path(file.path).is_file())


@dataclass
class Output:
    exporter: Exporter
    names: Names
    counts: Counter[str] = field(default_factory=lambda: Counter(papers=0, removed=0, left_out=0))

    def write(
        self, batches: Iterable[Rows], target: "Location | BinaryIO", about: Mapping[str, Any]
    ) -> list[str]:
        """Gives the names of the files, if the target is a folder."""
        if not isinstance(target, Location):
            self._stream(batches, target)
        elif self.exporter.parts:
            return self._folder(batches, target, self.exporter.parts, about)
        else:
            with target.create() as sink:
                self._stream(batches, sink)
        return []

    def _stream(self, batches: Iterable[Rows], sink: BinaryIO) -> None:
        if self.exporter.write:
            self.exporter.write(
                (self.exporter.render(self._counted(rows), self.names) for rows in batches), sink
            )
        else:
            self._stream_texts(batches, sink)
        sink.flush()

    def _stream_texts(self, batches: Iterable[Rows], sink: BinaryIO) -> None:
        separator = self.exporter.separator.encode()
        gap = b""
        sink.write(self.exporter.head(self.names).encode())
        for texts in filter(None, map(self._texts, batches)):
            sink.write(gap + separator.join(texts))
            gap = separator
        sink.write(self.exporter.tail.encode())

    def _folder(
        self, batches: Iterable[Rows], folder: Location, parts: Parts, about: Mapping[str, Any]
    ) -> list[str]:
        names = []
        with staging(folder, "export") as staged:
            try:
                for number, (kind, texts) in enumerate(self._parts(batches, parts), 1):
                    name = f"{kind}-{number:06d}{parts.suffix}"
                    (staged.files / f"{name}{STAGED_SUFFIX}").write_bytes(self._whole(texts))
                    names.append(name)
                # By pattern too, since a run that died while publishing left parts and no manifest.
                staged.publish({**about, **self.counts, "files": names}, replaces=_PART)
            finally:
                staged.work.delete()
        return names

    def _whole(self, texts: list[bytes]) -> bytes:
        body = self.exporter.separator.encode().join(texts)
        return self.exporter.head(self.names).encode() + body + self.exporter.tail.encode()

    def _parts(self, batches: Iterable[Rows], parts: Parts) -> Iterator[tuple[str, list[bytes]]]:
        """Removed papers get files of their own: the catalogue may have lost them too, and refuse the file."""
        kind = "part"
        held: list[bytes] = []
        size = 0
        for rows in batches:
            coming = "removed" if rows.are_removed else "part"
            for text in self._texts(rows):
                if held and (coming != kind or len(held) == parts.papers or size + len(text) > parts.bytes):
                    yield kind, held
                    held = []
                    size = 0
                held.append(text)
                kind = coming
                size += len(text)
        if held:
            yield kind, held

    def _texts(self, rows: Rows) -> list[bytes]:
        rows = self._counted(rows)
        return self.exporter.render(rows, self.names).cast(pa.binary()).to_pylist() if len(rows) else []

    def _counted(self, rows: Rows) -> Rows:
        """Without the papers that the format cannot hold."""
        if self.exporter.unfit_ids and (unfit := self.exporter.unfit_ids(rows["id"])).true_count:
            if not self.counts["left_out"]:
                example = rows["id"].filter(unfit)[0].as_py()
                log.warning("Leaving out papers whose ids no record can have, such as %.60r.", example)
            self.counts["left_out"] += unfit.true_count
            rows = replace(rows, batch=rows.batch.filter(pc.invert(unfit)))
        self.counts["removed" if rows.are_removed else "papers"] += len(rows)
        return rows
