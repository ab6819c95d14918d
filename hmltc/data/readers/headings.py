"""Finding a table's headings, and holding each row to them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import median

from hmltc.core.errors import InputError
from hmltc.data.files.table import UNCLOSED, Row, Unclosed
from hmltc.data.readers.base import SURVEYED_RECORDS, Record, Source, Survey, rejected
from hmltc.data.readers.fields import Binding, bind, survey
from hmltc.data.readers.layouts import PLAIN, WOS_TAGS, key_of

ROWS_SEARCHED = 30
_MOST_WORDS_IN_HEADING = 12
_TOTALS = frozenset(("total", "totals", "total:", "grand total", "sum", "summe", "gesamt"))


@dataclass(frozen=True)
class Headings:
    source: Source
    line: int
    names: list[str]
    binding: Binding
    widths: frozenset[int]  # that a row may have, if its surplus cells are blank

    def records(self, rows: Iterable[Row]) -> Iterator[Record]:
        """A row that does not fit has no id: cells may be lost or split, or two rows may have run together."""
        for headings, line, cells in self.above(rows):
            if isinstance(cells, Unclosed):
                yield rejected(line, UNCLOSED, ",".join(cells))
            elif fitted := headings._fitted(cells):
                yield headings.binding.record(dict(zip(headings.names, fitted, strict=False)), line)
            else:
                headings._refuse_run_together(line, cells)
                yield rejected(
                    line, f"{len(cells)} cells under {len(headings.names)} headings", ",".join(cells)
                )

    def survey(self, rows: Iterable[Row]) -> Survey:
        named = (
            (headings.binding, dict(zip(headings.names, fitted, strict=False)))
            for headings, _, cells in self.above(islice(rows, SURVEYED_RECORDS))
            if not isinstance(cells, Unclosed) and (fitted := headings._fitted(cells))
        )
        return survey(named, self.binding.described())

    def above(self, rows: Iterable[Row]) -> Iterator[tuple["Headings", int, list[str]]]:
        """Each row of a paper, with the headings above it.

        Exports that were joined have headings of their own, maybe in another order. Spreadsheets add a row of totals.
        """
        headings = self
        for line, cells in rows:
            if not self._words.isdisjoint(cells) and (later := self._later_headings(headings, line, cells)):
                headings = later
            elif cells[0].strip().lower() not in _TOTALS or not headings._is_totals(cells):
                yield headings, line, cells

    @cached_property
    def _words(self) -> frozenset[str]:
        """A row that has none of these is no row of headings, which is quick to see."""
        names = [*self.names, *" ".join(PLAIN.fields.values()).split()] if self.line else self.names
        spellings = (
            each for name in names if name for each in (name, name.lower(), name.title(), name.upper())
        )
        return frozenset(
            padded for spelling in spellings for padded in (spelling, f" {spelling}", f"{spelling} ")
        )

    def _later_headings(self, current: "Headings", line: int, cells: list[str]) -> "Headings | None":
        names = _names(cells)
        if names == current.names:
            return current
        if names == self.names:
            return self
        if not self._are_headings(names) or self._runs_into_headings(cells):
            return None
        try:
            binding = bind(self.source, names)
        except InputError as error:
            raise InputError(f"{error} (These are the headings in line {line}.)") from None
        lost = self.binding.main_fields - binding.main_fields - {"deleted"}
        if lost:
            binding.notes.append(
                "stand under other headings, further down, which name no "
                f"{' or '.join(sorted(lost))}. Give them the names that the file starts with."
            )
        return Headings(self.source, line, names, binding, frozenset([len(cells)]))

    def _are_headings(self, names: list[str]) -> bool:
        """One such word proves nothing, since a paper may be called "Abstract" or "Title"."""
        if not self.line or any(len(name.split()) > _MOST_WORDS_IN_HEADING for name in names):
            return False
        fields = Binding(names, self.source.chosen).main_fields
        ids = self.binding.rules["id"].columns if "id" in self.binding.rules else ()
        if any(column.name in names for column in ids) or len(set(names) & set(self.names) - {""}) >= 2:
            return True
        return len(fields) >= 2 and (not ids or "id" in fields or len(names) != len(self.names))

    def _runs_into_headings(self, cells: list[str]) -> bool:
        """A file without a last line end was joined to another, whose first heading is stuck to the last cell."""
        own = _names(cells[: len(self.names) - 1])
        return len(cells) > len(self.names) and bool(own) and not self._words.intersection(own)

    def _refuse_run_together(self, line: int, cells: list[str]) -> None:
        following = _names(cells[len(self.names) :])
        if (
            following != self.names[1:]
            and not self._words.isdisjoint(following)
            and self._are_headings(following)
        ):
            raise InputError(
                f"{self.source.file}, line {line}: a row runs into the headings of another table. "
                "Put a line break between them, or give the tables as separate files."
            )

    def _is_totals(self, cells: list[str]) -> bool:
        has_texts = bool(self.binding.rules.keys() & {"title", "abstract", "body"})
        has_only_numbers = not any(letter.isalpha() for cell in cells[1:] for letter in cell)
        return has_texts and has_only_numbers and "deleted" not in self.binding.rules

    def _fitted(self, cells: list[str]) -> list[str] | None:
        width = len(self.names)
        if len(cells) == width or (len(cells) in self.widths and not "".join(cells[width:]).strip()):
            return cells
        return _without_extra_funding(self.names, cells) if self.binding.layout.name == "Scopus" else None


def _without_extra_funding(names: list[str], cells: list[str]) -> list[str] | None:
    """Scopus gives a row a cell for each of its funding texts, even where it wrote fewer headings."""
    cells = _trimmed(cells)
    keys = [key_of(name) for name in names]
    funding = [index for index, key in enumerate(keys) if key.startswith("funding")]
    if not (funding and keys[-1] == "eid" and "link" in keys and len(cells) > len(names)):
        return None
    if not (re.fullmatch(r"2-s2\.0-\d+", cells[-1]) and cells[-1] in cells[keys.index("link")]):
        return None
    return cells[: funding[-1] + 1] + cells[funding[-1] + 1 + len(cells) - len(names) :]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((width for width, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def _names(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in _trimmed(cells)]


def likeliest(source: Source, rows: Sequence[Row]) -> tuple[int, int]:
    """How many of a paper's fields the best candidate for the headings names, and its index in the rows."""
    best = (0, 0)
    widest = 0
    for index, (_, cells) in enumerate(rows):
        names = _names(cells)
        filled = sum(map(bool, names))
        named = len(Binding(names, source.options.fields).main_fields)
        if named >= 2:
            return named, index
        if named and filled > widest:  # Under rows as wide as itself, one such word is only a cell.
            best = (named, index)
        widest = max(widest, filled)
    return best


def find_headings(source: Source, rows: Sequence[Row]) -> Headings:
    """The headings among a table's first rows, below any title."""
    if not rows:
        raise InputError(f"{source.file} is empty.")
    named, index = likeliest(source, rows)
    if not named:
        index = max(range(len(rows)), key=lambda index: len(_trimmed(rows[index][1])))
        _refuse_prose(source, rows, index)
    line, cells = rows[index]
    binding = bind(source, _names(cells))
    widths = {len(cells)}
    below = Counter(len(row) for _, row in rows[index + 1 :])
    # A blank surplus cell is harmless where nearly every row has one. In a few rows, it shows a slip.
    widths |= {width for width, count in below.items() if width > len(cells) and count > 0.8 * below.total()}
    if binding.layout is WOS_TAGS:
        widths.add(len(cells) + 1)
    return Headings(source, line, _names(cells), binding, frozenset(widths))


def _refuse_prose(source: Source, rows: Sequence[Row], widest: int) -> None:
    """Headings are a few words each. Any other text comes here too, as the last format that is tried."""
    words = [len(cell.split()) for cell in rows[widest][1]]
    if median(words) > 4 or max(words) > _MOST_WORDS_IN_HEADING:
        raise InputError(
            f"{source.file} is plain text, or a table without headings. Give a table a first row such as "
            "id,title,abstract. If each .txt file is one paper's text, add --format annif-folder."
        )
