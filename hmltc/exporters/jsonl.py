"""JSON Lines: the rows of the index as they are."""

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.rows import Rows, concat, join_lists, json_text, json_texts


def _render(rows: Rows, names: Names) -> pa.StringArray:
    start = concat('{"id": ', json_texts(rows["id"]))
    if rows.are_removed:
        return concat(start, ', "deleted": true}\n')
    topics = rows.topics(
        lambda id_: f'{{"id": {json_text(id_)}, "name": {json_text(rows.taxonomy[id_].name)}'
    )
    return concat(
        start,
        concat(', "status": "', rows["status"], '"'),
        concat(', "topics": [', rows.per_paper(concat(topics, ', "score": ', rows.scores, "}"), ", "), "]"),
        concat(
            ', "ranking": [', join_lists(rows["ranking"], json_texts(rows["ranking"].flatten()), ", "), "]"
        ),
        concat(', "model": ', json_texts(rows["model"])),
        pc.if_else(rows["corrected"], ', "corrected": true}\n', "}\n"),
    )


JSONL = Exporter(_render)
