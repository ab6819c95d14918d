"""CSV for spreadsheets and databases: a row per paper and topic."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.files.formulas import guard_formulas
from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.rows import Rows
from hmltc.exporters.target import starts_with
from hmltc.exporters.texts import concat, csv_cells, plain_texts
from hmltc.index.index_versions import Version

_COLUMNS = ("id", "topic", "name", "path", "score", "model", "direct", "ranking")
_ACCEPTANCE = ("accepted", "expected_precision", "expected_recall")


def _render(rows: Rows, names: Names) -> pa.StringArray:
    topics = rows.topics
    ids = _cells(rows["id"])
    models = _cells(rows["model"].fill_null(""))
    rankings = _cells(rows.ranking.per_paper(pc.replace_substring(rows.ranking.ids, "|", "%7C"), "|"))
    per_paper = [rankings, *(_cells(plain_texts(rows[name])) for name in _last_columns(rows.version))]
    last_cells = pc.binary_join_element_wise(*per_paper, ",")
    paths = topics.per_topic(lambda id_: " > ".join(topic.name for topic in rows.taxonomy.path(id_)))
    cells = (
        ids.take(topics.papers),
        _cells(topics.ids),
        _cells(topics.names),
        _cells(paths),
        rows.scores,
        models.take(topics.papers),
        pc.if_else(topics.find(rows.direct).is_valid(), "true", "false"),
        last_cells.take(topics.papers),
    )
    lines = topics.per_paper(concat(pc.binary_join_element_wise(*cells, ","), "\r\n"), "")
    if not rows.are_changes:
        return lines
    # Among changes, a paper with no topic needs a row, or its earlier topics would never be cleared.
    return pc.if_else(pc.equal(lines, ""), concat(ids, ",,,,,", models, ",,", last_cells, "\r\n"), lines)


def _cells(texts: pa.StringArray) -> pa.StringArray:
    return csv_cells(guard_formulas(texts))


def _last_columns(version: Version) -> list[str]:
    """A loader that goes by position meets no new column until the index is given a precision."""
    has_precision = version.manifest["settings"]["precision"] is not None
    return ["familiar", *version.kept, *(_ACCEPTANCE if has_precision else ())]


def _for_index(exporter: Exporter, version: Version) -> Exporter:
    header = ",".join(_cells(pa.array([*_COLUMNS, *_last_columns(version)])).to_pylist())
    return replace(exporter, head=lambda names: f"{header}\r\n")


CSV = Exporter(_render, recognises=starts_with("id,topic,name,path,score,model"), for_index=_for_index)
