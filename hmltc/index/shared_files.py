"""The files that versions share: listing them, checking them, and clearing those that nothing lists."""

import math
from collections.abc import Collection, Mapping, Sequence

from pyarrow import fs

from hmltc.core.folders import check_files
from hmltc.core.folders.index_manifest import StoredFile, StoredScan, TableFile
from hmltc.core.folders.schemas import FileChecksum
from hmltc.core.storage import Location
from hmltc.index.data_files import TABLES

CHANGES = "changes"  # the folder of a version that shares rows with the one before
SCANS = "scans"

BYTES_PER_TURN = 256 << 20


def listed_files(tables: Mapping[str, Sequence[TableFile]], scans: Sequence[StoredScan]) -> list[StoredFile]:
    data = [entry for entries in tables.values() for entry in entries]
    return [*data, *(entry["deletions"] for entry in data if entry["deletions"]), *scans]


def check_shared_files(index: Location, files: Sequence[StoredFile], remedy: str, turn: int | None) -> None:
    """Check every size, and every checksum or only those whose `turn` it is.

    Reading all files would make a night's cost follow the index. What a run does read is checked in any case,
    by the CRC of each Parquet page.
    """
    turns = math.ceil(sum(entry["size"] for entry in files) / BYTES_PER_TURN)
    sizes = _sizes(index / "versions")
    due = {}
    for number, entry in enumerate(files):
        is_due = turn is None or (number - turn) % turns == 0
        if is_due or sizes.get(entry["name"].removeprefix("versions/")) != entry["size"]:
            due[entry["name"]] = FileChecksum(size=entry["size"], xxh3=entry["xxh3"])
    check_files(index, due, remedy)


def _sizes(folder: Location) -> dict[str, int]:
    """From one listing, since asking a store about each file takes a request for each."""
    filesystem, path = folder.resolve()
    listed = filesystem.get_file_info(fs.FileSelector(path, recursive=True, allow_not_found=True))
    return {info.path.removeprefix(path).lstrip("/"): info.size for info in listed if info.is_file}


def delete_unlisted(folder: Location, listed: Collection[Location]) -> None:
    """Clear a new version's folder of what failed attempts, and stages before the last, have written."""
    for name in (*TABLES, CHANGES, SCANS):
        files = (folder / name).files()
        if not any(file in listed for file in files):
            (folder / name).delete()
            continue
        for file in files:
            if file not in listed:
                file.delete()
