"""CSV for DSpace's batch metadata editing."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.exporters.base import Exporter, Names, Parts
from hmltc.exporters.ids import IdRule
from hmltc.exporters.lists import map_distinct
from hmltc.exporters.rows import Rows
from hmltc.exporters.texts import concat, csv_cells, plain_texts
from hmltc.index.index_versions import Version

# DSpace's confidence is a code, not a probability: a person accepted the value, or nobody has confirmed it.
_ACCEPTED = "600"
_UNCERTAIN = "500"
_STOCK_SCHEMAS = ("dc", "dcterms", "dspace", "relation")
_STOCK_SUBJECTS = ("classification", "ddc", "lcc", "lcsh", "mesh", "other")
# One id that is no item's UUID aborts the import of its whole file, and the id `+` would create an item.
_IDS = IdRule(
    "DSpace matches on an item's UUID, which a handle or an OAI-PMH identifier is not. Classify DSpace's own "
    "export, whose id column has the UUIDs: dspace metadata-export -f items.csv",
    always="^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$|^[0-9]+$",  # Until DSpace 6, ids were numbers.
)


def _render(rows: Rows, names: Names) -> pa.StringArray:
    cells = [rows["id"], *(_cell(rows, field) for field in names)]
    return concat(pc.binary_join_element_wise(*map(csv_cells, cells), ","), "\n")


def _cell(rows: Rows, field: str) -> pa.StringArray:
    if field in ("familiar", "accepted", *rows.kept):
        return map_distinct(_name, plain_texts(rows[field]))
    if field in ("ids", "direct", "ranking"):
        topics = rows.id_field(field)
        return topics.per_paper(topics.per_topic(_id), "||")
    topics = rows.topics
    ids = topics.per_topic(_id)
    names = map_distinct(_name, topics.names)
    values = pc.if_else(pc.equal(names, ""), ids, names)
    if field == "authority":
        confidence = pc.if_else(rows["corrected"].take(topics.papers), _ACCEPTED, _UNCERTAIN)
        values = concat(values, "::", ids, "::", confidence)
    return topics.per_paper(values, "||")


def _name(name: str) -> str:
    """DSpace has no escape for its separators, `||` and `::`."""
    return re.sub(r":(?=:|$)", ": ", " ".join(name.split()).replace("|", "\N{BROKEN BAR}"))


def _id(id_: str) -> str:
    return re.sub(r"^:|:(?=:|$)|(?<=:):", "%3A", id_.replace("|", "%7C"))


def _name_fault(field: str, name: str) -> str | None:
    found = re.fullmatch(r"([A-Za-z]\w*)\.([\w-]+)(?:\.([\w-]+))?(?:\[[\w-]+\])?", name, re.ASCII)
    if not found:
        return "write schema.element or schema.element.qualifier, such as local.subject.machine."
    schema, element, qualifier = (part.lower() for part in found.groups(""))
    is_new_subject = element == "subject" and qualifier not in ("", *_STOCK_SUBJECTS)
    if schema in _STOCK_SCHEMAS and not is_new_subject:
        return "an import would erase what people entered there. Register a field of its own."
    return None


def _with_kept(exporter: Exporter, version: Version) -> Exporter:
    """They are left out unless named: an item has them already, and an import refuses an unregistered field."""
    return replace(exporter, fields={**exporter.fields, **dict.fromkeys(version.kept, "")})


DSPACE = Exporter(
    _render,
    head=lambda names: ",".join(["id", *names.values()]) + "\n",
    parts=Parts(".csv", papers=1000, bytes=64 << 20),
    updates=True,
    fields={
        "names": "local.hmltc.topic",
        "ids": "local.hmltc.id",
        "authority": "",
        "direct": "local.hmltc.direct",
        "ranking": "local.hmltc.ranking",
        "familiar": "",
        "accepted": "",
    },
    name_fault=_name_fault,
    ids=_IDS,
    for_index=_with_kept,
)
