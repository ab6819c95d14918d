"""Finding a table's headings, and holding each row to them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

from hmltc.core.errors import InputError
from hmltc.data.files.table import UNCLOSED, Row, Unclosed
from hmltc.data.readers.base import SURVEYED_RECORDS, Record, Source, Survey, rejected
from hmltc.data.readers.fields import Binding, bind, survey
from hmltc.data.readers.layouts import WOS_TAGS, key_of

ROWS_SEARCHED = 30
_TOTALS = frozenset(("total", "totals", "total:", "grand total", "sum", "summe", "gesamt"))


@dataclass(frozen=True)
class Headings:
    line: int
    names: list[str]
    binding: Binding
    widths: frozenset[int]  # that a row may have, if its surplus cells are blank

    def records(self, rows: Iterable[Row]) -> Iterator[Record]:
        """A row that does not fit has no id: cells may be lost or split, or two rows may have run together."""
        for line, cells in rows:
            if self._is_no_paper(cells):
                continue
            if isinstance(cells, Unclosed):
                yield rejected(line, UNCLOSED, ",".join(cells))
            elif fitted := self._fitted(cells):
                yield self.binding.record(dict(zip(self.names, fitted, strict=False)), line)
            else:
                yield rejected(line, f"{len(cells)} cells under {len(self.names)} headings", ",".join(cells))

    def survey(self, rows: Iterable[Row]) -> Survey:
        fitted = (
            self._fitted(cells)
            for _, cells in islice(rows, SURVEYED_RECORDS)
            if not isinstance(cells, Unclosed) and not self._is_no_paper(cells)
        )
        named = (dict(zip(self.names, cells, strict=False)) for cells in fitted if cells)
        return survey(((self.binding, row) for row in named), self.binding.described())

    def _is_no_paper(self, cells: list[str]) -> bool:
        """Exports that were joined repeat their headings, and spreadsheets add a row of totals."""
        first = cells[0].strip()
        if first == self.names[0]:
            return _names(cells) == self.names
        return first.lower() in _TOTALS and self._is_totals(cells)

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
    return Headings(line, _names(cells), binding, frozenset(widths))


def _refuse_prose(source: Source, rows: Sequence[Row], widest: int) -> None:
    """Headings are a few words each. Any other text comes here too, as the last format that is tried."""
    words = [len(cell.split()) for cell in rows[widest][1]]
    if median(words) > 4 or max(words) > 12:
        raise InputError(
            f"{source.file} is plain text, or a table without headings. Give a table a first row such as "
            "id,title,abstract. If each .txt file is one paper's text, add --format annif-folder."
        )
