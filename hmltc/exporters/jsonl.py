"""JSON Lines: the rows of the index as they are."""

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.lists import TopicLists, score_texts
from hmltc.exporters.rows import Rows
from hmltc.exporters.target import starts_with
from hmltc.exporters.texts import concat, json_scalars, json_text, json_texts

_SCALARS = ("familiar", "expected_precision", "expected_recall", "accepted")


def _render(rows: Rows, names: Names) -> pa.StringArray:
    start = concat('{"id": ', json_texts(rows["id"]))
    if rows.are_removed:
        return concat(start, ', "deleted": true}\n')
    return concat(
        start,
        concat(', "status": "', rows["status"], '"'),
        concat(', "topics": ', _topic_objects(rows.topics)),
        concat(', "ranking": ', _topic_ids(rows.ranking)),
        concat(', "model": ', json_texts(rows["model"])),
        concat(', "direct": ', _topic_ids(rows.direct)),
        concat(', "direct_scores": [', rows.direct.per_paper(score_texts(rows.direct.scores), ", "), "]"),
        *(concat(f", {json_text(name)}: ", json_scalars(rows[name])) for name in (*_SCALARS, *rows.kept)),
        pc.if_else(rows["corrected"], ', "corrected": true}\n', "}\n"),
    )


def _topic_objects(topics: TopicLists) -> pa.StringArray:
    ids = json_texts(topics.ids)
    names = json_texts(topics.names)
    objects = concat('{"id": ', ids, ', "name": ', names, ', "score": ', score_texts(topics.scores), "}")
    return concat("[", topics.per_paper(objects, ", "), "]")


def _topic_ids(topics: TopicLists) -> pa.StringArray:
    return concat("[", topics.per_paper(json_texts(topics.ids), ", "), "]")


JSONL = Exporter(_render, recognises=starts_with(r'\{"id": ".*", "status": "\w+", "topics": \['))
