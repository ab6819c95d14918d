"""hmltc's own taxonomy as an input: a stored file, or the corpus, model or index that holds one."""

from hmltc.core.errors import InputError
from hmltc.core.folders import kind_of, read_manifest
from hmltc.core.storage import Location
from hmltc.data.files.json import load_json
from hmltc.data.files.source import head_bytes
from hmltc.data.taxonomy.formats.unsupported import AS_TABLE
from hmltc.data.taxonomy.stored_taxonomy import (
    JSON_FILE,
    PARQUET_FILE,
    is_stored_json,
    read_parquet,
    taxonomy_file,
)
from hmltc.data.taxonomy.tree import Taxonomy

PARQUET_MARK = b"PAR1\x15"  # Parquet's mark, and the first byte of a page


def stored_file(path: Location) -> Location:
    """The taxonomy file of a folder. Any other path stays as it is."""
    if path.name == JSON_FILE and (path.parent / PARQUET_FILE).exists() and not path.exists():
        return path.parent / PARQUET_FILE  # Scripts name the file that folders of release 0.1.0 had.
    return _file_in(path) if path.is_folder() else path


def _file_in(folder: Location) -> Location:
    kind = kind_of(folder)
    if kind not in ("corpus", "model", "index"):
        raise InputError(f"{folder} is a folder, and not a corpus, model or index. Name a taxonomy file.")
    version = read_manifest(folder, kind).get("folder")  # An index points to its current version.
    return taxonomy_file(folder / version if version else folder)


def read_stored(file: Location, language: str | None) -> Taxonomy:
    if head_bytes(file).startswith(PARQUET_MARK):
        return read_parquet(file)
    stored = load_json(file)
    if not is_stored_json(stored):
        raise InputError(
            f"{file} is JSON, but neither JSON-LD nor a whole taxonomy.json written by hmltc. {AS_TABLE}"
        )
    return Taxonomy.from_json(stored)
