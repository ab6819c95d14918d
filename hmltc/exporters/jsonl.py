"""JSON Lines: the rows of the index as they are."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.rows import Rows
from hmltc.exporters.texts import concat, join_lists, json_text, json_texts
from hmltc.taxonomy import Taxonomy


def _render(rows: Rows, names: Names) -> pa.StringArray:
    start = concat('{"id": ', json_texts(rows["id"]))
    if rows.are_removed:
        return concat(start, ', "deleted": true}\n')
    topics = concat(rows.per_topic(partial(_opening, rows.taxonomy)), ', "score": ', rows.scores, "}")
    ranking = json_texts(rows["ranking"].flatten())
    return concat(
        start,
        concat(', "status": "', rows["status"], '"'),
        concat(', "topics": [', rows.per_paper(topics, ", "), "]"),
        concat(', "ranking": [', join_lists(rows["ranking"], ranking, ", "), "]"),
        concat(', "model": ', json_texts(rows["model"])),
        pc.if_else(rows["corrected"], ', "corrected": true}\n', "}\n"),
    )


def _opening(taxonomy: Taxonomy, id_: str) -> str:
    return f'{{"id": {json_text(id_)}, "name": {json_text(taxonomy[id_].name)}'


JSONL = Exporter(_render)
