"""What the headings of a taxonomy's table mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# The spellings of each role, best first, without case, spaces or punctuation.
_SPELLINGS = {
    "id": "id identifier uri code notation treenumber classcode key number no url",
    "parent": "parent parentid parents parentids parentcode parenturi broader broaderid broaderuri "
    "broaderterm broaderconcept bt parentname parentlabel parenttopic parentcategory parentterm "
    "parenttopicid parentcategoryid parentkey subclassof childof",
    "name": "name preflabel preferredlabel preferredname preferredterm displayname label title term text "
    "caption heading descriptor topic subject category concept class child",
    "path": "path fullpath hierarchy breadcrumb breadcrumbs",
    "description": "description definition definitions summary scopenote desc",
    "keywords": "keywords",
    "synonyms": "othernames synonyms synonym altlabel altlabels alternativelabels alternativenames aliases",
    "other_ids": "otherids",
    "successors": "replacedby isreplacedby successor successors",
    "retired": "deprecated obsolete retired",
    "kind": "kind marctag headingtype entitytype type tag",
    "subfields": "subfields marcsubfields marc marcheading",
}
_MEANINGS = {
    spelling: (role, rank)
    for role, known in _SPELLINGS.items()
    for rank, spelling in enumerate(known.split())
}
# Headings for the id, where the table has no other, each with MARC's code for its classification.
CLASS_NUMBERS = {
    **dict.fromkeys(("ddc", "dewey", "deweynumber", "ddcnumber"), "ddc"),
    "udc": "udc",
    "lcc": "lcc",
    "rvk": "rvk",
    "msc": "msc",
    "classnumber": "",
    "classmark": "",
}
_QUALIFIER = re.compile(
    r"\A(?:skos|dcterms|dct|owl|rdfs|topic|subject|category|concept|class|term|node|child)"
)
_IN_LANGUAGE = re.compile(r"(.+?)[\s_@(\[-]+([a-z]{2,3}(?:[-_][a-z]{2,4})?)[)\]]?")
_LEVEL_PART = re.compile(r"(new|old)?(.+?)(?:(id|code|uri)|displayname|name|label|title)?")
_NUMBERED = re.compile(r"(?:level|lvl|l|tier|depth|category|cat|subject|topic)(\d{1,2})")
_RANKS = "domain|area|discipline|division|section|group|field|category|class|subject|topic"  # broadest first
_RANK = re.compile(rf"(?:top|main|broad)?((?:sub)*)({_RANKS})")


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


@dataclass
class Level:
    stem: str
    order: tuple[int, ...]  # starts with 0 if the heading has a number, and with 1 if it is a rank
    # The columns that hold the level's id, its name and its former name:
    id: int | None = None
    name: int | None = None
    old_name: int | None = None


class TableHeader:
    """The columns of each role, best first, and those that stand for a level of the tree."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells
        self.languages: dict[int, str] = {}
        found = []
        for column, cell in enumerate(cells):
            if meaning := self._meaning(column, cell):
                found.append((meaning, column))
        self.columns: dict[str, list[int]] = defaultdict(list)
        for (role, _), column in sorted(found):
            self.columns[role].append(column)
        del self.columns["kind"][1:]
        if not self.columns["id"] and not self.columns["parent"]:
            self.columns["id"] = [c for c, cell in enumerate(cells) if heading_key(cell) in CLASS_NUMBERS][:1]
        self.levels = [] if self.columns["parent"] else _levels(cells)
        for level in self.levels:
            for columns in self.columns.values():
                columns[:] = [column for column in columns if column not in (level.id, level.name)]

    def _meaning(self, column: int, cell: str) -> tuple[str, int] | None:
        if meaning := _look_up(cell):
            return meaning
        tagged = _IN_LANGUAGE.fullmatch(cell.lower()) if len(cell) < 60 else None
        if tagged and (meaning := _look_up(tagged[1])) and meaning[0] in ("name", "description", "synonyms"):
            self.languages[column] = tagged[2].replace("_", "-")
            return meaning
        return None

    @property
    def unknown(self) -> list[int]:
        """The columns that have no role and belong to no level."""
        known = {column for columns in self.columns.values() for column in columns}
        in_levels = {column for level in self.levels for column in (level.id, level.name, level.old_name)}
        return [column for column in range(len(self.cells)) if column not in known | in_levels]

    def unused_column_note(self, column: int) -> str | None:
        """A warning about one of the `unknown` columns, if its heading looks useful."""
        heading = self.cells[column]
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", heading[:200]).lower().strip()
        hint = next((hint for hint in _HINTS if re.search(hint.words, words)), None)
        if hint is None:
            return None
        if hint is _NAMES and (self.columns["name"] or self.columns["path"] or self.levels):
            hint = _SYNONYMS
        return (
            f"The column {heading!r} is not used. If it holds {hint.content}, call it {hint.known_heading}."
        )

    @property
    def strength(self) -> int:
        """How many columns make sense, or 0 if they cannot make a taxonomy."""
        if not (self.levels or any(self.columns[role] for role in ("id", "name", "path", "subfields"))):
            return 0
        # Too many tables of other things have a column called type.
        roles = [role for role, columns in self.columns.items() if columns and role != "kind"]
        return 2 * len(self.levels) + len(roles)


def heading_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading[:200].lower())


def _look_up(heading: str) -> tuple[str, int] | None:
    key = heading_key(heading)
    return _MEANINGS.get(key) or _MEANINGS.get(_QUALIFIER.sub("", key))


def _levels(cells: Sequence[str]) -> list[Level]:
    levels: dict[str, Level] = {}
    for column, cell in enumerate(cells):
        if not (parts := _LEVEL_PART.fullmatch(heading_key(cell))):
            continue
        age, stem, id_suffix = parts.groups()
        if numbered := _NUMBERED.fullmatch(stem):
            order: tuple[int, ...] = (0, int(numbered[1]))
        elif ranked := _RANK.fullmatch(stem):
            order = (1, _RANKS.split("|").index(ranked[2]), len(ranked[1]))
        else:
            continue
        level = levels.setdefault(stem, Level(stem, order))
        if id_suffix:
            level.id = column
        elif age == "old":
            level.old_name = column
        else:
            level.name = column
    usable = [level for level in levels.values() if (level.id, level.name) != (None, None)]
    return usable if len(usable) > 1 else []
