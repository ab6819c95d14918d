"""A night's input as groups of files, each known by its content, and as the tasks that read them."""

import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from hmltc import __version__
from hmltc.core.folders import fingerprint
from hmltc.core.folders.checksums import content_digest
from hmltc.core.storage import Location
from hmltc.data.files.source import compression, stamp
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import changed_error, split_sources
from hmltc.index.record_fields import RecordFields
from hmltc.index.runner import RunnerFor, TaskRunner

PART_BYTES = 32 << 20
SMALL_FILE_BYTES = 1 << 20
_GROUP_BYTES = 8 << 20
_FILES_PER_GROUP = 256  # on average
_HASHED_BYTES = 256 << 20  # by one task
_HASHED_FILES = 1000
_SMALL_LOCAL_BYTES = 8 << 30  # are hashed in less time than it takes to start Spark
_BYTES_PER_PAPER = 1000  # These two are for estimates, before anything is read.
_COMPRESSION_RATIO = 3

_Range = tuple[Location, int, int]  # a file, a start and a length


@dataclass(frozen=True)
class FileGroup:
    """One large source, or a run of small ones. It is parsed again only if some of it has changed."""

    sources: list[Source]
    sizes: list[dict[Location, int]]  # of each source's files

    @property
    def size(self) -> int:
        return sum(sum(files.values()) for files in self.sizes)

    def ranges(self) -> Iterator[_Range]:
        for files in self.sizes:
            for file, size in files.items():
                for start in range(0, max(size, 1), _HASHED_BYTES):
                    yield file, start, min(_HASHED_BYTES, size - start)


@dataclass(frozen=True)
class HashedInputs:
    groups: list[FileGroup]
    contents: list[str]  # a digest of each group's bytes, and of all else that decides its records
    fields: RecordFields
    stamps: dict[Location, str]  # from before the hashing
    seconds: float

    @classmethod
    def of(cls, sources: Sequence[Source], fields: RecordFields, runner_for: RunnerFor) -> "HashedInputs":
        started = time.perf_counter()
        stamps = {source.file: stamp([source.file]) for source in sources}
        groups = _group_files(sources)
        is_local = all(source.file.is_local for source in sources)
        is_small = sum(group.size for group in groups) <= (_SMALL_LOCAL_BYTES if is_local else _HASHED_BYTES)
        contents = _content_digests(groups, fields, runner_for(is_small)) if groups else []
        return cls(groups, contents, fields, stamps, time.perf_counter() - started)

    @property
    def sources(self) -> list[Source]:
        return [source for group in self.groups for source in group.sources]

    def check_unchanged(self) -> None:
        """Tasks that read two states of one file may each have missed a record."""
        for file, before in self.stamps.items():
            if stamp([file]) != before:
                raise changed_error(file)


def _group_files(sources: Sequence[Source]) -> list[FileGroup]:
    """A file's name decides whether a run ends with it, so that a new file does not shift every later run."""
    groups: list[FileGroup] = []
    room = 0
    for source in sources:
        sizes = {file: file.info().size or 0 for file in source.members or [source.file]}
        size = sum(sizes.values())
        is_small = size < SMALL_FILE_BYTES and not source.members
        if not is_small or room <= 0:
            groups.append(FileGroup([], []))
            room = _GROUP_BYTES
        groups[-1].sources.append(source)
        groups[-1].sizes.append(sizes)
        is_last = (
            not is_small or zlib.crc32(source.file.name.encode(errors="replace")) % _FILES_PER_GROUP == 0
        )
        room = 0 if is_last else room - size
    return groups


def _content_digests(groups: Sequence[FileGroup], fields: RecordFields, runner: TaskRunner) -> list[str]:
    """The files' names and dates play no part."""
    tasks: list[list[_Range]] = []
    room = 0
    for each in (each for group in groups for each in group.ranges()):
        if room <= 0 or len(tasks[-1]) == _HASHED_FILES:
            tasks.append([])
            room = _HASHED_BYTES
        tasks[-1].append(each)
        room -= each[2]
    digests = (digest for task in runner.map(_digests_of, tasks) for digest in task)
    found = []
    for group in groups:
        own = list(islice(digests, len(list(group.ranges()))))
        readings = [
            [source.format, vars(source.options), list(source.keep.items()), source.details()]
            for source in group.sources
        ]
        # Another release may read them otherwise.
        found.append(fingerprint(own, readings, vars(fields), __version__))
    return found


def _digests_of(ranges: Sequence[_Range]) -> list[str]:
    return [content_digest(*each) for each in ranges]


@dataclass(frozen=True)
class ReadingTask:
    content: str  # its group's digest
    parts: list[Part]
    source_numbers: list[int]  # of each part, within the group
    estimate: int  # of its papers


def reading_tasks(group: FileGroup, content: str) -> list[ReadingTask]:
    if len(group.sources) > 1:
        parts = [Part(source) for source in group.sources]
        return [ReadingTask(content, parts, list(range(len(parts))), group.size // _BYTES_PER_PAPER)]
    parts = split_sources(group.sources, PART_BYTES)
    size = group.size * (_COMPRESSION_RATIO if compression(group.sources[0].file) else 1)
    return [ReadingTask(content, [part], [0], size // len(parts) // _BYTES_PER_PAPER) for part in parts]
