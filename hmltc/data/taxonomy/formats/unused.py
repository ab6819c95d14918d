"""Columns of a taxonomy's table that were not used, although they look useful."""

import re
from typing import NamedTuple

from hmltc.data.taxonomy.formats.table import Table


class _Hint(NamedTuple):
    words: str  # a pattern for the heading
    content: str
    known_heading: str  # under which the column would be read


_SYNONYMS = _Hint(
    r"synonym|alias|variant|\balt(ernat\w+)?\b|\buf\b|used for|entry term|abbreviat|acronym",
    "other names",
    "synonyms",
)
_NAMES = _Hint(r"name|label|title|caption", "names", "name")
_HINTS = (
    _SYNONYMS,
    _Hint(
        r"replace|successor|supersed|redirect|^use( instead)?$", "a retired topic's successors", "replaced_by"
    ),
    _Hint(r"deprecat|obsolet|retired|withdrawn", "yes for a retired topic", "deprecated"),
    _Hint(r"descr|defin|scope|\bnotes?\b|explanation", "descriptions", "description"),
    _Hint(r"key ?words?", "keywords", "keywords"),
    _Hint(r"parent|broader", "parents", "parent"),
    _NAMES,
    _Hint(r"\b(uri|iri|notation|code|ddc)s?\b", "ids by which labels name a topic", "other_ids"),
)


def unused_column_notes(table: Table) -> list[str]:
    notes = []
    for position in table.headings.unknown:
        heading = table.headings.cells[position]
        if any(table.cells[position]) and (hint := _hint(table, heading)):
            notes.append(
                f"The column {heading!r} is not used. If it holds {hint.content}, call it {hint.known_heading}."
            )
    return notes


def _hint(table: Table, heading: str) -> _Hint | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", heading[:200]).lower().strip()
    found = next((hint for hint in _HINTS if re.search(hint.words, words)), None)
    has_names = table.has("name") or table.has("path") or table.headings.levels
    return _SYNONYMS if found is _NAMES and has_names else found
