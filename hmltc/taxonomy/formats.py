"""Taxonomy files: a table of id, parent, name and description."""

from dataclasses import replace

from hmltc.errors import InputError
from hmltc.files.table import read_rows
from hmltc.storage import Location, PathLike
from hmltc.taxonomy.tree import Taxonomy, Topic


def read_taxonomy(path: PathLike) -> Taxonomy:
    file = Location.of(path)
    rows = read_rows(file)
    header = [name.strip().lower() for name in next(rows, (0, []))[1]]
    if "id" not in header:
        raise InputError(f"{file} is not a taxonomy: expected the columns id, parent, name and description.")
    topics: dict[str, Topic] = {}
    for line, cells in rows:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        if not (id_ := row.get("id")):
            raise InputError(f"{file}, line {line}: the topic has no id.")
        parents = tuple(filter(None, map(str.strip, row.get("parent", "").split(";"))))
        known = topics.get(id_) or Topic(id_, row.get("name") or id_, (), row.get("description", ""))
        topics[id_] = replace(known, parents=known.parents + parents)
    return Taxonomy(topics.values())
