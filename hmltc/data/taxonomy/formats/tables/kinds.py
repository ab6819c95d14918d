"""What a taxonomy's table says about its topics' kinds and MARC subfields."""

import re

from pymarc import Subfield

from hmltc.core.errors import InputError
from hmltc.data.files.marc import heading
from hmltc.data.taxonomy.formats.tables.codes import dewey_number, is_msc
from hmltc.data.taxonomy.formats.tables.headers import CLASS_NUMBERS, heading_key
from hmltc.data.taxonomy.formats.tables.table import Table
from hmltc.data.taxonomy.subject_headings import CLASS_NUMBER, KIND_OF_DIGITS, format_heading, parse_heading

# Besides each kind's own name and its tags. Without case, spaces or punctuation.
_OTHER_SPELLINGS = {
    "person": "personal personalname family",
    "body": "corporate corporatebody corporatename organisation organization",
    "meeting": "meetingname conference",
    "title": "uniformtitle work",
    "event": "namedevent",
    "period": "chronological chronologicalterm temporal",
    "topic": "topical topicalterm subject",
    "place": "geographic geographical geographicname",
    "genre": "form genreform formgenre publicationtype",
    CLASS_NUMBER: "classnumber 082 82 084 84 153",
}
_KINDS = {
    **{spelling: kind for kind, others in _OTHER_SPELLINGS.items() for spelling in (kind, *others.split())},
    **{hundred + digits: kind for digits, kind in KIND_OF_DIGITS.items() for hundred in "16"},
}
# A field as cataloguing editors show it: `$a Tides $z Maine`, `Tides ‡z Maine` or `=651  \0$aMaine`.
_FIELD_START = re.compile(r"(?:=?([16]\d\d)\s+)?(?:([\d#\\_])[\d#\\_]?)?\s*(?=\$)")
_SUBFIELD_CODE = re.compile("[$‡ǂ][a-z]")
_DELIMITERS = str.maketrans("‡ǂ", "$$")


def read_kinds(table: Table, problems: list[str]) -> None:
    """Rewrite the columns of kinds and subfields as `Topic` holds them, and name the topics that have no name."""
    kinds = _kinds(table, problems)
    headings = table.first("subfields")[:]
    if table.has("name") and not any(map(_SUBFIELD_CODE.search, headings)):
        headings = [""] * len(table)  # In OpenAlex's tables, subfields are narrower fields of science.
    for row, cell in enumerate(headings):
        if cell:
            tag, headings[row] = _field(table, row, cell)
            kinds[row] = kinds[row] or _KINDS.get(tag, "")
    if any(headings):
        names = zip(table.first("name"), headings, strict=True)
        table.put("name", [name or _name(coded) for name, coded in names])
    table.put("kind", kinds)
    table.put("subfields", headings)


def mark_class_numbers(table: Table, ids: list[str]) -> None:
    """Dewey's numbers count only under their own heading, since other decimal schemes look the same."""
    scheme = CLASS_NUMBERS.get(heading_key(table.headings.cells[table.headings.columns["id"][0]]))
    if not scheme and is_msc(ids):
        scheme = "msc"
    if scheme is None or any(table.first("kind")):
        return
    numbers = map(dewey_number, ids) if scheme == "ddc" else ids
    source = [("2", scheme)] if scheme else []
    table.put("kind", [CLASS_NUMBER] * len(ids))
    table.put("subfields", [format_heading([("a", number), *source]) for number in numbers])


def _name(coded: str) -> str:
    return heading(Subfield(code, text) for code, text in parse_heading(coded)[1])


def _kinds(table: Table, problems: list[str]) -> list[str]:
    cells = table.first("kind")
    meanings = {cell: _KINDS.get(heading_key(cell), "") for cell in set(cells) - {""}}
    unknown = [row for row, cell in enumerate(cells) if cell and not meanings[cell]]
    if not unknown:
        return [meanings.get(cell, "") for cell in cells]
    # A column called type may well hold something else, such as class and subclass.
    holds_kinds = set(meanings.values()) - {"", "topic", CLASS_NUMBER}
    title = table.headings.cells[table.headings.columns["kind"][0]]
    if holds_kinds or heading_key(title) == "kind":
        outcome = f"Topics left without a kind: {len(unknown):,}" if holds_kinds else "The column is not used"
        problems.append(
            f"Line {table.lines[unknown[0]]} has {cells[unknown[0]]!r} under {title!r}, which is not a MARC tag "
            f"or one of {', '.join(_OTHER_SPELLINGS)}. {outcome}."
        )
    return [meanings.get(cell, "") if holds_kinds else "" for cell in cells]


def _field(table: Table, row: int, cell: str) -> tuple[str, str]:
    """The tag, if the cell has one, and the heading."""
    text = cell.translate(_DELIMITERS)
    # Most editors leave out the first $a.
    start = _FIELD_START.match(text) if "$a" in text else None
    coded = text[start.end() :] if start else f"$a{text}"
    subfields = parse_heading(coded)[1]
    if (
        not subfields
        or subfields[0][0] != "a"
        or not all(re.fullmatch("[a-z0-9]", code) for code, _ in subfields)
    ):
        raise InputError(
            f"{table.where(row)}: {cell[:120]!r} is not a heading in MARC subfields, such as $a Tides $z Maine."
        )
    tag, indicator = start.groups("") if start else ("", "")
    # The export writes a heading's identifier and source itself.
    own = [(code, text) for code, text in subfields if code.isalpha()]
    return tag, format_heading(own, indicator if indicator.isdigit() else "")
