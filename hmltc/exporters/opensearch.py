"""Bulk requests for OpenSearch and Elasticsearch: partial updates, which never create a record."""

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names, Parts
from hmltc.exporters.ids import IdRule
from hmltc.exporters.rows import Rows
from hmltc.exporters.search import FIELDS, json_values, name_fault, with_kept
from hmltc.exporters.texts import concat, json_texts

ID_ADVICE = (
    "OpenSearch matches on a record's _id, which has at most 512 bytes. "
    "Classify with --field id=COLUMN, naming the column that has it."
)


def _render(rows: Rows, names: Names) -> pa.StringArray:
    members = (concat(f'"{name}":', json_values(rows, field)) for field, name in names.items())
    action = concat('{"update":{"_id":', json_texts(rows["id"]), ',"retry_on_conflict":3}}\n')
    return concat(action, '{"doc":{', pc.binary_join_element_wise(*members, ","), "}}\n")


OPENSEARCH = Exporter(
    _render,
    parts=Parts(".ndjson", papers=10_000, bytes=8 << 20),
    updates=True,
    fields=FIELDS,
    name_fault=name_fault,
    ids=IdRule(ID_ADVICE, most_bytes=512),
    for_index=with_kept,
)
