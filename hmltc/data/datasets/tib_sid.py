"""TIB-SID: records of the German National Library of Science and Technology, with their GND subjects.

Its repository has a JSON-LD file for each record, under `SPLIT/TYPE/LANGUAGE/`, and a JSON list of the subjects.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa

from hmltc.core import progress
from hmltc.core.errors import InputError

# The commit from which the published figures were measured.
ARCHIVE = "https://github.com/sciknoworg/tib-sid/archive/9e6f2eac.tar.gz"
PUBLISHED_SIZES = {"train": 90_452, "dev": 19_949, "test": 26_168}
TOPIC_COLUMNS = ("id", "parent", "name", "description", "synonyms")
CREDIT = """TIB-SID, the TIB Subject Indexing Dataset: https://github.com/sciknoworg/tib-sid
Its subjects were assigned by the librarians of TIB, the German National Library of Science and Technology.
Licence: CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0/
These files were converted from that repository's by `hmltc dataset tib-sid`.
"""

_GOLD = "test/gold-standard-testset"  # Where this folder exists, the rest of test/ has no subjects.
_RECORD = re.compile(rf"(?:^|/)(train|dev|test|{_GOLD})/([A-Z]\w+)/([a-z]{{2}})/(\w+)\.jsonld$")
_SUBJECTS = "GND-subjects.json"
_CLASS = re.compile(r"\(classificationName=([^,)]+)[^)]*\)(.*)", re.DOTALL)
_CLASS_SCHEMES = ("bk", "dbn", "ddc", "ddc-dbn", "rvk")
_DOMAIN_SCHEME = "linsearch:mapping"
_SERIES = "P30128"  # RDA's "title of series"

_TEXTS = pa.list_(pa.string())
_PAPERS = pa.schema(
    {
        **dict.fromkeys(("id", "title", "abstract"), pa.string()),
        "labels": _TEXTS,
        **dict.fromkeys(("language", "record_type"), pa.string()),
        "domains": _TEXTS,
    }
)
_META = pa.schema(
    {
        "id": pa.string(),
        "authors": _TEXTS,
        "venue": pa.string(),
        "publisher": pa.string(),
        "year": pa.int64(),
        "classes": _TEXTS,
    }
)

_Topic = tuple[str, str, str, str, str]  # under TOPIC_COLUMNS


class DatasetFiles(NamedTuple):
    tables: dict[str, pa.Table]  # the three splits, and meta
    topics: list[_Topic]
    notes: list[str]


def is_wanted(path: str) -> bool:
    return bool(_RECORD.search(path)) or path.rpartition("/")[2] == _SUBJECTS


def convert(members: Iterable[tuple[str, bytes]], source: str) -> DatasetFiles:
    """`members` are the path and content of each file that `is_wanted`."""
    rows: dict[str, dict[tuple[str, ...], dict[str, Any]]] = defaultdict(
        dict
    )  # by split, and then by sort key
    names: dict[str, str] = {}  # of the subjects, as the records give them
    listed: dict[str, _Topic] = {}
    with progress.task("Reading records", sum(PUBLISHED_SIZES.values())) as task:
        for path, content in members:
            try:
                if found := _RECORD.search(path):
                    split, record_type, language, id_ = found.groups()
                    row = _record(json.loads(content)["@graph"], names)
                    where = {"id": id_, "language": language, "record_type": record_type}
                    rows[split][record_type, language, id_] = row | where
                    task.advance()
                elif not content.startswith(b"version https://git-lfs"):
                    listed = {subject["Code"]: _topic(subject) for subject in json.loads(content)}
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{source}: {path} is damaged ({error!r}). Copy the repository again."
                ) from None

    rows["test"] = rows[_GOLD] or rows["test"]
    if missing := [split for split in PUBLISHED_SIZES if not rows[split]]:
        raise InputError(
            f"{source} is not a copy of TIB-SID's repository: it has no records such as "
            f"library-records-dataset/data/{missing[0]}/Book/en/3A0123.jsonld."
        )
    splits = {split: [row for _, row in sorted(rows[split].items())] for split in PUBLISHED_SIZES}
    every_row = [row for split in splits.values() for row in split]
    tables = {split: pa.Table.from_pylist(found, _PAPERS) for split, found in splits.items()}
    tables["meta"] = pa.Table.from_pylist(every_row, _META)
    used = {
        label: (label, "", names.get(label, label), "", "") for row in every_row for label in row["labels"]
    }

    notes = [
        f"The {split} split has {len(splits[split]):,} records, and the published one {size:,}."
        for split, size in PUBLISHED_SIZES.items()
        if len(splits[split]) != size
    ]
    if not listed:
        notes.append(
            f"The copy lacks {_SUBJECTS}, so the taxonomy has only the subjects that the records use."
        )
    return DatasetFiles(tables, sorted((used | listed).values()), notes)


def _record(graph: list[dict[str, Any]], subject_names: dict[str, str]) -> dict[str, Any]:
    """One node of the graph is the record. Each of the others gives the name of a GND number."""
    names = {node["@id"]: _text(_values(node, "sameAs")[:1]) for node in graph if "sameAs" in node}
    records = [node for node in graph if "title" in node or "abstract" in node]
    record = records[0]
    labels = list(dict.fromkeys(_values(record, "dcterms:subject")))
    subject_names.update((label, names[label]) for label in labels if label in names)
    creators = (names.get(creator, creator) for creator in _values(record, "creator", "dcterms:creator"))
    classes = [
        found.groups() for subject in _values(record, "subject") if (found := _CLASS.fullmatch(subject))
    ]
    year = re.search(r"\d{4}", " ".join(_values(record, "issued")))
    return {
        "title": _text(_values(record, "title")),
        "abstract": _text(_values(record, "abstract")),
        "labels": labels,
        "domains": sorted({code for scheme, code in classes if scheme == _DOMAIN_SCHEME}),
        "authors": list(dict.fromkeys(name for name in creators if not name.startswith("gnd:"))),
        "venue": next(iter(_values(record, _SERIES)), None),
        "publisher": next(iter(_values(record, "publisher")), None),
        "year": int(year[0]) if year else None,
        # A class of the Basisklassifikation comes with its caption.
        "classes": [
            f"{scheme}:{text.partition(' - ')[0].strip()}"
            for scheme, text in classes
            if scheme in _CLASS_SCHEMES
        ],
    }


def _values(node: dict[str, Any], *keys: str) -> list[str]:
    """JSON-LD gives one value or a list, each as text or as an object."""
    values = []
    for key in keys:
        given = node.get(key, [])
        for value in given if isinstance(given, list) else [given]:
            values.append(str(value.get("@id") or value["@value"] if isinstance(value, dict) else value))
    return values


def _text(parts: Iterable[str]) -> str:
    return unicodedata.normalize("NFC", " ".join(" ".join(parts).split()))


def _topic(subject: dict[str, Any]) -> _Topic:
    synonyms = ";".join(_text([name]) for name in _values(subject, "Alternate Name"))
    return subject["Code"], "", _text([subject["Name"]]), _text([subject.get("Definition") or ""]), synonyms
