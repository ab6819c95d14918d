"""Finding a table's headings, and holding each row to them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hmltc.errors import InputError
from hmltc.files.table import UNCLOSED, Row, Unclosed
from hmltc.readers.base import Record, Source, rejected
from hmltc.readers.fields import Binding, bind
from hmltc.readers.layouts import SCOPUS, WOS_TAGS, key_of

ROWS_SEARCHED = 30


@dataclass(frozen=True)
class Headings:
    line: int
    names: list[str]
    binding: Binding
    widths: frozenset[int]  # that a row may have, if its surplus cells are blank

    def records(self, rows: Iterable[Row]) -> Iterator[Record]:
        for line, cells in rows:
            if cells[0].strip() == self.names[0] and _names(cells) == self.names:
                continue  # Exports that were joined repeat their headings.
            if isinstance(cells, Unclosed):
                yield rejected(line, UNCLOSED, ",".join(cells))
            elif fitted := self._fitted(cells):
                yield self.binding.record(dict(zip(self.names, fitted, strict=False)), line)
            else:
                yield rejected(line, f"{len(cells)} cells under {len(self.names)} headings", ",".join(cells))

    def _fitted(self, cells: list[str]) -> list[str] | None:
        width = len(self.names)
        if len(cells) == width or (len(cells) in self.widths and not "".join(cells[width:]).strip()):
            return cells
        return _without_extra_funding(self.names, cells) if self.binding.layout is SCOPUS else None


def _without_extra_funding(names: list[str], cells: list[str]) -> list[str] | None:
    """Scopus gives a row a cell for each of its funding texts, even where it wrote fewer headings."""
    cells, keys = _trimmed(cells), [key_of(name) for name in names]
    funding = [place for place, key in enumerate(keys) if key.startswith("funding")]
    if not (funding and keys[-1] == "eid" and "link" in keys and len(cells) > len(names)):
        return None
    if not (re.fullmatch(r"2-s2\.0-\d+", cells[-1]) and cells[-1] in cells[keys.index("link")]):
        return None
    return cells[: funding[-1] + 1] + cells[funding[-1] + 1 + len(cells) - len(names) :]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def _names(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in _trimmed(cells)]


def likeliest(source: Source, rows: Sequence[Row]) -> tuple[int, int]:
    """How many of a paper's fields the best candidate for the headings names, and its place among the rows."""
    best, widest = (0, 0), 0
    for place, (_, cells) in enumerate(rows):
        names = _names(cells)
        filled = sum(map(bool, names))
        named = len(Binding(names, source.options.fields).rules)
        if named >= 2:
            return named, place
        if named and filled > widest:  # Under rows as wide as itself, one such word is only a cell.
            best = (named, place)
        widest = max(widest, filled)
    return best


def find_headings(source: Source, rows: Sequence[Row]) -> Headings:
    """The headings among a table's first rows, below any title."""
    if not rows:
        raise InputError(f"{source.file} is empty.")
    named, place = likeliest(source, rows)
    if not named:
        place = max(range(len(rows)), key=lambda place: len(_trimmed(rows[place][1])))
    line, cells = rows[place]
    binding = bind(source, _names(cells))
    widths, below = {len(cells)}, Counter(len(row) for _, row in rows[place + 1 :])
    # A blank surplus cell is harmless where nearly every row has one. In a few rows, it shows a slip.
    widths |= {width for width, count in below.items() if width > len(cells) and count > 0.8 * below.total()}
    if binding.layout is WOS_TAGS:
        widths.add(len(cells) + 1)
    return Headings(line, _names(cells), binding, frozenset(widths))
