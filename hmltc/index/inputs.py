"""A night's input as groups of files, each known by its content, and as the tasks that read them."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from hmltc import __version__
from hmltc.core.folders import fingerprint
from hmltc.core.folders.checksums import content_digest
from hmltc.core.storage import Location
from hmltc.data.files.source import compression, stamp
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import changed_error, split_sources
from hmltc.index.runner import TaskRunner

_PART_BYTES = 32 << 20
_SMALL_FILE_BYTES = 1 << 20
_GROUP_BYTES = 8 << 20
_FILES_PER_GROUP = 256  # on average
_HASHED_BYTES = 256 << 20  # by one task
_HASHED_FILES = 1000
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


@contextmanager
def unchanged_meanwhile(sources: Sequence[Source]) -> Iterator[None]:
    """Tasks that read two states of one file may each have missed a record."""
    stamps = {source.file: stamp([source.file]) for source in sources}
    yield
    for file, before in stamps.items():
        if stamp([file]) != before:
            raise changed_error(file)


def group_files(sources: Sequence[Source]) -> list[FileGroup]:
    """A file's name decides whether a run ends with it, so that a new file does not shift every later run."""
    groups: list[FileGroup] = []
    room = 0
    for source in sources:
        sizes = {file: file.info().size or 0 for file in source.members or [source.file]}
        size = sum(sizes.values())
        is_small = size < _SMALL_FILE_BYTES and not source.members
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


def content_digests(groups: Sequence[FileGroup], runner: TaskRunner) -> list[str]:
    """For each group, a digest of its bytes and of all else that decides its records. Names and dates do not."""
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
        found.append(fingerprint(own, readings, __version__))  # Another release may read them otherwise.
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
    parts = split_sources(group.sources, _PART_BYTES)
    size = group.size * (_COMPRESSION_RATIO if compression(group.sources[0].file) else 1)
    return [ReadingTask(content, [part], [0], size // len(parts) // _BYTES_PER_PAPER) for part in parts]
