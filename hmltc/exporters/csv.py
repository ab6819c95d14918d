"""CSV for spreadsheets and databases: a row per paper and topic."""

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.rows import Rows
from hmltc.exporters.texts import concat, csv_cells


def _render(rows: Rows, names: Names) -> pa.StringArray:
    ids, models, taxonomy = _cells(rows["id"]), _cells(rows["model"].fill_null("")), rows.taxonomy
    about = (
        rows.per_topic(str),
        rows.per_topic(lambda id_: taxonomy[id_].name),
        rows.per_topic(lambda id_: " > ".join(topic.name for topic in taxonomy.path(id_))),
    )
    cells = ids.take(rows.owners), *map(_cells, about), rows.scores, models.take(rows.owners)
    lines = rows.per_paper(concat(pc.binary_join_element_wise(*cells, ","), "\r\n"), "")
    if not rows.are_changes:
        return lines
    return pc.if_else(pc.equal(lines, ""), concat(ids, ",,,,,", models, "\r\n"), lines)


def _cells(texts: pa.StringArray) -> pa.StringArray:
    """An apostrophe keeps a spreadsheet from running the text. One that is already there gets another, so
    that taking one off always gives the text back."""
    is_formula = pc.match_substring_regex(texts, r"^(['\t\r\n]|[\s\pZ]*[-=+@－＝＋＠])")
    return csv_cells(pc.if_else(is_formula, concat("'", texts), texts))


CSV = Exporter(_render, head=lambda names: "id,topic,name,path,score,model\r\n")
