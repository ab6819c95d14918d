"""Topics as an Arrow table: checking it, putting it in the taxonomy's order, and its fingerprint."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from json.encoder import encode_basestring_ascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.errors import InputError

MAX_TOPICS = 2_000_000
MAX_LEVELS = 32

TEXT_LIST = pa.list_(pa.string())
# Topics as they are given: in any order, with the ids of their parents.
GIVEN = pa.schema(
    {
        "id": pa.string(),
        "name": pa.string(),
        "parents": TEXT_LIST,
        "description": pa.large_string(),  # Together they may be over the 2 GB that a string array holds.
        "other_names": TEXT_LIST,
        "other_ids": TEXT_LIST,
        "kind": pa.string(),
        "heading": pa.string(),
    }
)
# Only authority data fill these. Where they are empty, they are no part of a topic's JSON or fingerprint.
OPTIONAL = ("kind", "heading")
# Topics in the taxonomy's order, with the row numbers of their parents.
ORDERED = GIVEN.set(GIVEN.get_field_index("parents"), pa.field("parents", pa.list_(pa.int32())))

KINDS = ("person", "body", "meeting", "title", "event", "period", "topic", "place", "genre", "class")

_ROWS_PER_DIGEST_UPDATE = 50_000


def ordered(given: pa.RecordBatch) -> tuple[pa.RecordBatch, list[str]]:
    """The topics with parents before their children and otherwise by id, and warnings about them."""
    if not len(given):
        raise InputError("The taxonomy has no topics.")
    if len(given) > MAX_TOPICS:
        raise InputError(f"The taxonomy is over the limit of {MAX_TOPICS:,} topics.")
    topics = given.sort_by("id")
    ids = topics["id"]
    repeated = ids[1:].filter(pc.equal(ids[1:], ids[:-1]))
    if len(repeated):
        raise InputError(f"The topic id {repeated[0].as_py()!r} is defined twice.")
    if unknown := set(given["kind"].unique().to_pylist()) - {"", *KINDS}:
        raise InputError(f"A topic has the kind {min(unknown)!r}, which is not one of {', '.join(KINDS)}.")

    parents, problems = _link_parents(ids, topics["parents"])
    order = np.argsort(_generations(ids, parents), kind="stable")
    new_rows = np.argsort(order).astype(np.int32)
    columns = {
        "id": ids,
        "name": topics["name"],
        "parents": pa.ListArray.from_arrays(parents.indptr.astype(np.int32), new_rows[parents.indices]),
        "description": topics["description"],
        "other_names": _sorted_sets(topics["other_names"], without=topics["name"]),
        "other_ids": _sorted_sets(topics["other_ids"], without=ids),
        "kind": topics["kind"],
        "heading": topics["heading"],
    }
    return pa.record_batch(columns, schema=ORDERED).take(order), problems


def with_parent_ids(topics: pa.RecordBatch, ids: pa.StringArray) -> pa.RecordBatch:
    """Rows of an ordered table as they would be given. `ids` are those of the whole table."""
    parents = with_items(topics["parents"], ids.take(topics["parents"].flatten()))
    return topics.set_column(GIVEN.get_field_index("parents"), "parents", parents)


def with_items(lists: pa.ListArray, items: pa.Array) -> pa.ListArray:
    """Lists of the same lengths, which hold other items."""
    offsets = lists.offsets.to_numpy()
    return pa.ListArray.from_arrays(offsets - offsets[0], items)


def grouped(rows: np.ndarray, items: pa.Array, count: int) -> pa.ListArray:
    """`count` lists, with each item in the list that `rows` gives for it."""
    order = np.argsort(rows, kind="stable")
    offsets = np.searchsorted(rows[order], np.arange(count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items.take(order))


def owners(lists: pa.ListArray) -> np.ndarray:
    """The row of each item of `lists.flatten()`."""
    return pc.list_parent_indices(lists).to_numpy()


def python_strings(strings: pa.Array) -> list[str]:
    """Several times quicker than `to_pylist`."""
    return strings.to_numpy(zero_copy_only=False).tolist()


def _sorted_sets(lists: pa.ListArray, without: pa.StringArray) -> pa.ListArray:
    """Each list in order, with no repeats, and without its row's value of `without`."""
    pairs = pa.table({"row": owners(lists), "item": lists.flatten()})
    pairs = pairs.filter(pc.not_equal(pairs["item"], without.take(pairs["row"])))
    pairs = pairs.sort_by([("row", "ascending"), ("item", "ascending")])
    rows = pairs["row"].to_numpy()
    items = pairs["item"].combine_chunks()
    is_first = np.ones(len(rows), dtype=bool)
    is_first[1:] = (rows[1:] != rows[:-1]) | pc.not_equal(items[1:], items[:-1]).to_numpy(False)
    return grouped(rows[is_first], items.filter(is_first), len(lists))


def _link_parents(ids: pa.StringArray, parent_ids: pa.ListArray) -> tuple[sparse.csr_array, list[str]]:
    """A matrix whose row `t` marks the parents of topic `t`, and a warning if some are not defined."""
    named = parent_ids.flatten()
    found = pc.index_in(named, ids).fill_null(-1).to_numpy()
    is_defined = found >= 0
    links = (owners(parent_ids)[is_defined], found[is_defined])
    parents = sparse.csr_array((np.ones(is_defined.sum(), dtype=bool), links), shape=(len(ids), len(ids)))
    parents.sum_duplicates()
    undefined = named.filter(~is_defined).unique().sort()
    if not len(undefined):
        return parents, []
    counted = "1 parent is" if len(undefined) == 1 else f"{len(undefined):,} parents are"
    examples = ", ".join(map(repr, undefined[:3].to_pylist()))
    return parents, [f"{counted} named but never defined ({examples}); the links to them are left out."]


def _generations(ids: pa.StringArray, parents: sparse.csr_array) -> np.ndarray:
    """The number of links in each topic's longest path to the top."""
    generations = np.zeros(len(ids), dtype=np.int8)
    is_deeper = np.ones(len(ids), dtype=bool)
    for _ in range(MAX_LEVELS):
        is_deeper = parents @ is_deeper
        if not is_deeper.any():
            return generations
        generations += is_deeper
    raise _depth_error(ids, parents, np.flatnonzero(is_deeper))


def _depth_error(ids: pa.StringArray, parents: sparse.csr_array, too_deep: np.ndarray) -> InputError:
    """Topics in or below a cycle have paths of any length, so they too seem to lie too deep."""
    links = {row: parents.indices[parents.indptr[row] : parents.indptr[row + 1]] for row in too_deep}
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        cycle = " > ".join(ids.take(error.args[1]).to_pylist())
        return InputError(f"The taxonomy has a cycle: {cycle}. Remove one of these links.")
    example = ids[too_deep[0]].as_py()
    return InputError(f"The taxonomy is over the limit of {MAX_LEVELS} levels, at {example!r}.")


def fingerprint_topics(topics: pa.RecordBatch, replaced: Mapping[str, Sequence[str]]) -> str:
    """The digest of `json.dumps(taxonomy.to_json())`, without making a dict for each topic.

    Stored corpora, models and indexes hold this value, so the text must stay the same to the byte.
    """
    digest = hashlib.sha256(b'{"topics": [')
    for start in range(0, len(topics), _ROWS_PER_DIGEST_UPDATE):
        rows = with_parent_ids(topics.slice(start, _ROWS_PER_DIGEST_UPDATE), topics["id"])
        separator = ", " if start else ""
        digest.update((separator + ", ".join(_json_objects(rows))).encode())
    digest.update(f'], "replaced": {json.dumps(replaced)}}}'.encode())
    return digest.hexdigest()[:16]


def _json_objects(rows: pa.RecordBatch) -> Iterable[str]:
    required = rows.drop_columns(list(OPTIONAL))
    template = "{" + ", ".join(f'"{name}": %s' for name in required.schema.names) + "%s" * len(OPTIONAL) + "}"
    values = list(map(_json_values, required.columns))
    for name in OPTIONAL:
        values.append([f', "{name}": {text}' if text != '""' else "" for text in _json_values(rows[name])])
    return map(template.__mod__, zip(*values, strict=True))


def _json_values(column: pa.Array) -> list[str]:
    if not pa.types.is_list(column.type):
        return list(map(encode_basestring_ascii, python_strings(column)))
    items = pa.array(_json_values(column.flatten()), pa.string())
    joined = pc.binary_join(with_items(column, items), ", ")
    return python_strings(pc.binary_join_element_wise("[", joined, "]", ""))
