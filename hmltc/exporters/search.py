"""The fields that both search engines get."""

import re
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy
from hmltc.exporters.base import Exporter
from hmltc.exporters.rows import Rows
from hmltc.exporters.texts import concat, json_scalars, json_text, json_texts
from hmltc.index.index_versions import Version

FIELDS = {
    "ids": "hmltc_topics",
    "names": "hmltc_names",
    "scores": "hmltc_scores",
    "facets": "hmltc_facets",
    "model": "hmltc_model",
    "direct": "hmltc_direct",
    "ranking": "hmltc_ranking",
    "familiar": "hmltc_familiar",
    "accepted": "",
}
_TAKEN = ("id", "score", "title", "abstract", "keywords", "labels")
# Topics with several parents can double the number of paths at every level.
_MOST_PATHS = 64


def with_kept(exporter: Exporter, version: Version) -> Exporter:
    """Under names of hmltc's own, since a record has its title and year already."""
    names = {name: "hmltc_" + re.sub(r"\W", "_", name, flags=re.ASCII) for name in version.kept}
    return replace(exporter, fields={**exporter.fields, **names})


def name_fault(field: str, name: str) -> str | None:
    """A dot would reach into another field's object, and a leading underscore marks the engine's own."""
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        return "use letters, digits, _ and -, and start with a letter."
    if field != "key" and name.lower() in _TAKEN:
        return "an export would overwrite what the record keeps there. Choose a field of its own."
    return None


def json_values(rows: Rows, field: str) -> pa.StringArray:
    """Each paper's value. Lists, since an update merges objects, which would keep last night's topics."""
    if field in ("model", "familiar", "accepted", *rows.kept):
        return json_scalars(rows[field])
    if field == "facets":
        # Drilling down needs the terms of the ancestors, even where only the direct topics are written.
        topics = rows.assigned
        entries = topics.per_topic(lambda id_: ",".join(map(json_text, facet_terms(rows.taxonomy, id_))))
    elif field in ("names", "scores"):
        topics = rows.topics
        entries = json_texts(topics.names) if field == "names" else rows.scores
    else:
        topics = rows.id_field(field)
        entries = json_texts(topics.ids)
    return concat("[", topics.per_paper(entries, ","), "]")


def facet_terms(taxonomy: Taxonomy, id_: str) -> list[str]:
    """Such as `1/A/B/`: the depth and the ids from the top down, along each path to the topic."""
    return [f"{path.count('/') - 1}/{path}" for path in _paths(taxonomy, id_)]


@lru_cache(maxsize=65_536)
def _paths(taxonomy: Taxonomy, id_: str) -> list[str]:
    above = [path for parent in taxonomy[id_].parents for path in _paths(taxonomy, parent)] or [""]
    step = id_.replace("%", "%25").replace("/", "%2F")
    return [f"{path}{step}/" for path in sorted(above, key=lambda path: path.count("/"))[:_MOST_PATHS]]
