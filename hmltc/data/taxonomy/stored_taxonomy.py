"""The taxonomy in a corpus, model or index: `taxonomy.parquet`, or `taxonomy.json` as release 0.1.0 wrote it."""

import json
from dataclasses import fields
from typing import Any, NotRequired, TypedDict

import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.taxonomy.columns import OPTIONAL, ORDERED
from hmltc.data.taxonomy.tree import Taxonomy, Topic

PARQUET_MARK = b"PAR1\x15"  # Parquet's mark, and the first byte of a page
_PARQUET_FILE = "taxonomy.parquet"
_JSON_FILE = "taxonomy.json"
_FORMAT_VERSION = 2  # Version 1 had no kinds or headings.
_METADATA_KEY = b"hmltc.taxonomy"
_TOPIC_KEYS = {field.name for field in fields(Topic)}


class _Metadata(TypedDict):
    format_version: int
    fingerprint: str
    names_merged: bool
    language: NotRequired[str | None]
    concept_scheme: NotRequired[str | None]
    replaced: dict[str, tuple[str, ...]]


def save_taxonomy(folder: Location, taxonomy: Taxonomy) -> None:
    metadata = _Metadata(
        format_version=_FORMAT_VERSION,
        fingerprint=taxonomy.fingerprint,
        names_merged=taxonomy.names_merged,
        language=taxonomy.language,
        concept_scheme=taxonomy.concept_scheme,
        replaced=taxonomy.replaced,
    )
    table = pa.table(taxonomy.table).replace_schema_metadata({_METADATA_KEY: json.dumps(metadata)})
    (folder / _PARQUET_FILE).write_table(table)


def open_taxonomy(folder: Location) -> Taxonomy:
    """The taxonomy that any release saved in this folder."""
    file = taxonomy_file(folder)
    if file.name == _PARQUET_FILE:
        return read_parquet(file)
    stored = file.read_json()
    if not is_stored_json(stored):
        raise InputError(f"{file} is damaged: it is not a whole taxonomy. Copy or make the folder again.")
    return Taxonomy.from_json(stored)


def taxonomy_file(folder: Location) -> Location:
    is_older = not (folder / _PARQUET_FILE).exists() and (folder / _JSON_FILE).exists()
    return folder / (_JSON_FILE if is_older else _PARQUET_FILE)


def read_parquet(file: Location) -> Taxonomy:
    table = file.read_table()
    stored = (table.schema.metadata or {}).get(_METADATA_KEY)
    if stored is None:
        raise InputError(f"{file} is Parquet, but not a taxonomy that hmltc wrote. Save it as CSV.")
    try:
        metadata: _Metadata = json.loads(stored)
        check_format_version(file, metadata["format_version"], _FORMAT_VERSION)
        if metadata["format_version"] == 1:
            for name in OPTIONAL:
                table = table.append_column(name, pa.repeat("", len(table)))
        (topics,) = table.cast(ORDERED).combine_chunks().to_batches()
        taxonomy = Taxonomy.restore(
            topics, metadata["replaced"], metadata["fingerprint"], metadata["names_merged"]
        )
        taxonomy.language = metadata.get("language")
        taxonomy.concept_scheme = metadata.get("concept_scheme")
        return taxonomy
    except (ValueError, KeyError) as error:
        raise InputError(f"{file} is damaged: {error}") from None


def is_stored_json(stored: Any) -> bool:
    """Whether this is what `Taxonomy.to_json` gives."""
    match stored:
        case {"topics": list(topics), "replaced": dict(replaced)}:
            return all(map(_is_topic, topics)) and all(map(_are_texts, replaced.values()))
    return False


def _is_topic(stored: Any) -> bool:
    if not isinstance(stored, dict) or {*stored, *OPTIONAL} != _TOPIC_KEYS:
        return False
    texts = [
        stored["id"],
        stored["name"],
        stored["description"],
        *(stored.get(name, "") for name in OPTIONAL),
    ]
    return all(map(_are_texts, (texts, stored["parents"], stored["other_names"], stored["other_ids"])))


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)
