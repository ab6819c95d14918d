"""The fields that both search engines get."""

import re

import pyarrow as pa

from hmltc.exporters.rows import Rows, concat, facet_terms, json_text, json_texts

FIELDS = {
    "ids": "hmltc_topics",
    "names": "hmltc_names",
    "scores": "hmltc_scores",
    "facets": "hmltc_facets",
    "model": "hmltc_model",
}
_TAKEN = ("id", "score", "title", "abstract", "keywords", "labels")


def name_fault(field: str, name: str) -> str | None:
    """A dot would reach into another field's object, and a leading underscore marks the engine's own."""
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        return "use letters, digits, _ and -, and start with a letter."
    if field != "key" and name.lower() in _TAKEN:
        return "an export would overwrite what the record keeps there. Choose a field of its own."
    return None


def json_values(rows: Rows, field: str) -> pa.StringArray:
    """Each paper's value. Lists, since an update merges objects, which would keep last night's topics."""
    if field == "model":
        return json_texts(rows["model"])
    text_of = {
        "ids": json_text,
        "names": lambda id_: json_text(rows.taxonomy[id_].name),
        "facets": lambda id_: ",".join(map(json_text, facet_terms(rows.taxonomy, id_))),
    }
    entries = rows.scores if field == "scores" else rows.topics(text_of[field])
    return concat("[", rows.per_paper(entries, ","), "]")
