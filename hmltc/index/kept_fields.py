"""What `--keep` may name, and what to say when no record has it."""

import re
from collections.abc import Mapping, Sequence

from hmltc.core.errors import UsageError, choices_hint
from hmltc.data.readers.base import Source
from hmltc.data.readers.kept import YEAR
from hmltc.data.readers.notes import survey_of
from hmltc.index.stored_rows import STORED

# An export has the kept fields beside these.
_TAKEN = frozenset(STORED.names) | {
    *("deleted", "topic", "name", "path", "score"),
    *("key", "ids", "names", "scores", "facets", "authority"),
}
_RENAMED = re.compile(r"\s*([\w.-]+)\s*=(.*)", re.DOTALL)  # In XML's date[type=issued], = renames nothing.
_YEAR_FORM = "A date counts only if its year has four digits, unlike 04/03/19 or a spreadsheet's day number. "


def parse_keep(given: Sequence[str]) -> dict[str, str]:
    """The input's name for each field, from arguments such as `year` and `journal=container-title`."""
    keep: dict[str, str] = {}
    for argument in filter(str.strip, given):
        renamed = _RENAMED.fullmatch(argument)
        name, wanted = map(_canonical, renamed.groups() if renamed else (argument, argument))
        if not wanted:
            raise UsageError(f"--keep {argument} names no column. Write NAME=COLUMN.")
        if name.lower() in _TAKEN:
            raise UsageError(
                f"An index has a field {name!r} of its own. Keep yours under another name: "
                f"--keep 'source_{name}={wanted}'"
            )
        if any(other.lower() == name.lower() and (other, keep[other]) != (name, wanted) for other in keep):
            raise UsageError(f"--keep has two fields named {name!r}. Rename one, with NAME=COLUMN.")
        keep[name] = wanted
    return keep


def _canonical(name: str) -> str:
    """A spreadsheet's Title and Year are the title and the year."""
    name = name.strip()
    return name.lower() if name.lower() in ("title", YEAR) else name


def missing_field_notes(
    keep: Mapping[str, str], found: Mapping[str, int], sources: Sequence[Source]
) -> list[str]:
    """`found` says how many of tonight's records had each field."""
    missing = [name for name in keep if not found.get(name)]
    survey = survey_of(sources[0]) if missing and sources else None
    if survey is None or not survey.papers:  # Tombstones have no fields.
        return []
    names = [*survey.fields, *survey.unused]
    return [
        f"No record has {keep[name]!r}, so the kept field {name} is empty in them. "
        f"{_YEAR_FORM if name == YEAR else ''}"
        f"To take it from another column, add --keep {name}=COLUMN. {choices_hint(keep[name], names)}"
        for name in missing
    ]
