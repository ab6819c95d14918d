"""Atomic updates for Solr. A document without a `set` would replace the whole record."""

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.ids import IdRule
from hmltc.exporters.rows import Rows
from hmltc.exporters.search import FIELDS, json_values, name_fault, with_kept
from hmltc.exporters.target import starts_with
from hmltc.exporters.texts import concat, json_texts


def _render(rows: Rows, names: Names) -> pa.StringArray:
    """`"_version_": 1` means that the record must exist, so none is created."""
    changes = (_set(name, json_values(rows, field)) for field, name in names.items() if field != "key")
    return concat(f'\n{{"{names["key"]}":', json_texts(rows["id"]), ',"_version_":1', *changes, "}")


def _set(name: str, values: pa.StringArray) -> pa.StringArray:
    return concat(f',"{name}":{{"set":', pc.if_else(pc.equal(values, "[]"), "null", values), "}")


SOLR = Exporter(
    _render,
    head=lambda names: "[",
    separator=",",
    tail="\n]\n",
    recognises=starts_with(r'\[\n(\]\n\Z|\{"[\w-]+":".*","_version_":1,)'),
    updates=True,
    fields={"key": "id", **FIELDS},
    name_fault=name_fault,
    ids=IdRule(
        "Solr matches on its unique key. Classify with --field id=COLUMN, naming the column that has it."
    ),
    for_index=with_kept,
)
