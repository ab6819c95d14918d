"""Folders that look like plain Parquet but are tables: their log says which files, and which rows, count."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

from hmltc.core.errors import InputError
from hmltc.core.storage import Location

TableFormat = Literal["Delta", "Iceberg", "Hudi"]

DELTA_LOG = "_delta_log"
USE_TABLE_INPUT = "Give it by its name in Spark's catalogue, as table:NAME, or in Python as a DataFrame."
_DATA_SUFFIXES = (".parquet", ".orc", ".avro")


def table_format(folder: Location) -> TableFormat | None:
    if (folder / DELTA_LOG).is_folder():  # first, since a Delta table may carry the others' metadata too
        return "Delta"
    if (folder / ".hoodie").is_folder():
        return "Hudi"
    metadata = folder / "metadata"
    if metadata.is_folder() and any(".metadata.json" in entry.name for entry in metadata.children()):
        return "Iceberg"
    return None


def is_delta_table(folder: Location) -> bool:
    """A table of another format is refused."""
    found = table_format(folder)
    if found not in (None, "Delta"):
        raise InputError(
            f"{folder} is a table in the format {found}. Its files may hold deleted papers and old versions, "
            f"so they are not read as they are. {USE_TABLE_INPUT}"
        )
    return found is not None


def with_whole_tables(files: Sequence[Location], given: Location) -> list[Location]:
    """Put each Delta table's folder in place of its files. Refuses a table of which `given` is only a part."""

    @cache
    def table_around(folder: Location) -> Location | None:
        with suppress(OSError):  # The user may have no right to look above the input.
            if is_delta_table(folder):
                return folder
        return None if folder.parent == folder else table_around(folder.parent)

    tables = {table_around(file.parent) for file in files if file.name.endswith(_DATA_SUFFIXES)}
    prefixes = {f"{table.path}/": table for table in tables if table}
    for prefix, table in prefixes.items():
        if given.path.startswith(prefix):
            raise InputError(
                f"{given} is part of the Delta table {table}, and may hold deleted papers and old versions. "
                "Give the table's own folder."
            )
    places = (
        next((table for prefix, table in prefixes.items() if file.path.startswith(prefix)), file)
        for file in files
    )
    return list(dict.fromkeys(places))


def last_commit(folder: Location) -> Location | None:
    """The newest entry in a Delta table's log. None for any other folder."""
    log = folder / DELTA_LOG
    entries = log.children() if log.is_folder() else []
    return max((entry for entry in entries if entry.name.removesuffix(".json").isdecimal()), default=None)
