"""hmltc's own `taxonomy.json`, alone or in a corpus, model or index."""

from dataclasses import fields
from typing import Any

from hmltc.errors import InputError
from hmltc.files.json import load_json
from hmltc.folders import kind_of, read_manifest
from hmltc.storage import Location
from hmltc.taxonomy.tree import Taxonomy, Topic


def stored_file(folder: Location) -> Location:
    kind = kind_of(folder)
    if kind not in ("corpus", "model", "index"):
        raise InputError(f"{folder} is a folder, and not a corpus, model or index. Name a taxonomy file.")
    version = read_manifest(folder, kind).get("folder")  # An index points to its current version.
    return (folder / version if version else folder) / "taxonomy.json"


def read_stored(file: Location, language: str | None) -> Taxonomy:
    stored = load_json(file)
    if not _is_taxonomy(stored):
        raise InputError(f"{file} is JSON, but neither JSON-LD nor a whole taxonomy.json written by hmltc.")
    return Taxonomy.from_json(stored)


def _is_taxonomy(stored: Any) -> bool:
    match stored:
        case {"topics": list(topics), "replaced": dict(replaced)}:
            return all(map(_is_topic, topics)) and all(map(_are_texts, replaced.values()))
    return False


def _is_topic(stored: Any) -> bool:
    if not isinstance(stored, dict) or stored.keys() != {field.name for field in fields(Topic)}:
        return False
    texts = ("id", "name", "description")
    return all(_are_texts([value] if key in texts else value) for key, value in stored.items())


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)
