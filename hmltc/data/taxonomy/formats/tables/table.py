"""The table of a taxonomy: finding its header, or what its columns hold if it has none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.table import Row, read_rows
from hmltc.data.taxonomy.columns import MAX_TOPICS
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder, nul_error, too_many_topics
from hmltc.data.taxonomy.formats.languages import rank_languages
from hmltc.data.taxonomy.formats.tables.codes import implied_parents
from hmltc.data.taxonomy.formats.tables.headers import TableHeader, heading_key
from hmltc.data.taxonomy.names import are_names, bare, clean_cell, is_uri, path_separator
from hmltc.data.taxonomy.tree import Topic

MAX_ROWS = 4 * MAX_TOPICS  # A topic takes a row for each of its parents.
_MAX_TITLE_ROWS = 20
_ROWS_PER_CHUNK = 500  # few enough to be freed before the garbage collector moves them to an older generation
_YES = ("true", "1", "yes", "y", "x")
_NO = ("false", "0", "no", "n", "")
_TOTALS = re.compile(
    r"(?:(?:grand |sub)?totals?|totale|totaal|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|count|anzahl)"
    r"(?: (?:number )?(?:of )?(?:rows|records|topics|subjects|terms))?:?"
    r"(?: [\d.,' %-]+)?(?: (?:rows|records|topics|subjects|terms))?"
    r"|\(?\d[\d.,]* (?:rows?|records?|topics|subjects|terms)(?: affected| selected)?\.?\)?",
    re.IGNORECASE,
)
_CELL_SEPARATOR = re.compile(r"[;|\n]")
_PAPER_HEADINGS = {"abstract", "labels", "dcdescriptionabstract"}
_ID_HEADINGS = {"doi", "pmid", "paperid", "arxivid", "documentid"}
_EXPORT_HEADINGS = {"id", "topic", "score", "model"}  # of `hmltc export --to csv`
_TOPIC_HEADINGS = {"name", "label", "preflabel", "term", "caption", "notation", "code"}
# A taxonomy may have one of these, such as the year in which a topic was added.
_CITATION_HEADINGS = {
    *("author", "authors", "doi", "pmid", "isbn", "issn", "journal", "sourcetitle", "publisher"),
    *("publicationyear", "year", "volume", "pages", "abstractnote", "dctitle"),
}


@dataclass
class Table:
    """The cells below the header, column by column."""

    file: Location
    headings: TableHeader
    lines: list[int]  # on which each row starts
    cells: list[list[str]]

    @classmethod
    def read(cls, file: Location, language: str | None) -> "Table":
        header, rows = _find_header(file, _tidy_rows(file))
        headings = TableHeader(header)
        _sort_by_language(file, headings, language)
        table = cls(file, headings, [], [[] for _ in header])
        ids: set[str] = set()
        while chunk := list(islice(rows, _ROWS_PER_CHUNK)):
            start = len(table)
            table._extend([row for row in chunk if row[1] != header])
            for column in table.columns("id")[:1]:
                ids.update(column[start:])
            if len(ids) > MAX_TOPICS or len(table) > MAX_ROWS:
                raise too_many_topics(file)
        return table

    def drop_totals(self, problems: list[str]) -> None:
        """A spreadsheet or a database's client may close a table with a sum or a count of its rows."""
        while len(self) > 1:
            words = " ".join(column[-1] for column in self.cells if column[-1])
            if not _TOTALS.fullmatch(words):
                return
            problems.append(f"Line {self.lines.pop()} is a total and no topic, so it is left out: {words!r}.")
            for column in self.cells:
                column.pop()

    def _extend(self, rows: Sequence[Row]) -> None:
        width = len(self.cells)
        for line, cells in rows:
            if len(cells) > width:
                raise InputError(
                    f"{self.file}, line {line}: the row has {len(cells)} cells, and the table {width} columns. "
                    "Put quotes around a cell that holds the separator, and give every column a heading."
                )
            cells += [""] * (width - len(cells))
            self.lines.append(line)
        for position, column in enumerate(self.cells):
            column += [cells[position] for _, cells in rows]

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.file}, line {self.lines[row]}"

    def has(self, role: str) -> bool:
        return bool(self.headings.columns[role])

    def columns(self, role: str) -> list[list[str]]:
        return [self.cells[position] for position in self.headings.columns[role]]

    def first(self, role: str) -> list[str]:
        """Each row's first cell of this role that is not empty."""
        found, *others = self.columns(role) or [[""] * len(self)]
        for column in others:
            found = [cell or other for cell, other in zip(found, column, strict=True)]
        return found

    def put(self, role: str, cells: list[str]) -> None:
        """Replace the first column of this role, or add one."""
        positions = self.headings.columns[role]
        if positions:
            self.cells[positions[0]] = cells
        else:
            positions.append(len(self.cells))
            self.headings.cells = [*self.headings.cells, role]
            self.cells.append(cells)

    def keep_rows(self, rows: Sequence[int]) -> None:
        self.lines = [self.lines[row] for row in rows]
        self.cells = [[column[row] for row in rows] for column in self.cells]

    def add_topics(
        self, builder: TaxonomyBuilder, ids: list[str], names: list[str], parents: list[tuple[str, ...]]
    ) -> None:
        """Add a topic for each row, with all else that the row says about it."""
        descriptions = self.first("description")
        if self.has("keywords"):
            pairs = zip(descriptions, self.first("keywords"), strict=True)
            descriptions = [f"{description} {keywords}".strip() for description, keywords in pairs]
        translations = [self.cells[c] for c in self.headings.columns["name"] if c in self.headings.languages]
        more_ids = [list(map(bare, column)) for column in self.columns("id") if column != ids]
        other_names = self._items("synonyms", translations)
        other_ids = self._items("other_ids", more_ids)
        kinds = self.first("kind")
        headings = self.first("subfields")
        topics = map(Topic, ids, names, parents, descriptions, other_names, other_ids, kinds, headings)
        for topic, line in zip(topics, self.lines, strict=True):
            builder.add(topic, line)
        if self.has("retired") or self.has("successors"):
            self._retire_topics(builder, ids)

    def _retire_topics(self, builder: TaxonomyBuilder, ids: list[str]) -> None:
        flags = map(str.lower, self.first("retired"))
        for row, (flag, successors) in enumerate(zip(flags, self._items("successors"), strict=True)):
            if flag not in _YES + _NO:
                raise InputError(
                    f"{self.where(row)}: is the topic deprecated? Write yes or no, not {flag!r}."
                )
            if successors or flag in _YES:
                builder.retire(ids[row], successors)

    def _items(self, role: str, single_items: Sequence[list[str]] = ()) -> list[tuple[str, ...]]:
        """What each row lists in the columns of this role, after its cells in further columns of one item."""
        items: list[tuple[str, ...]] = [()] * len(self)
        for column in single_items:
            items = [(*known, cell) if cell else known for known, cell in zip(items, column, strict=True)]
        for column in self.columns(role):
            pairs = zip(items, column, strict=True)
            items = [(*known, *split_cell(cell)) if cell else known for known, cell in pairs]
        return items


def split_cell(cell: str) -> list[str]:
    return [bare(item) for item in map(str.strip, _CELL_SEPARATOR.split(cell)) if item]


def _sort_by_language(file: Location, headings: TableHeader, language: str | None) -> None:
    """Names must come in the wanted language. Descriptions may, and are otherwise taken as they come."""
    for role in ("name", "description"):
        tags = {column: headings.languages.get(column, "") for column in headings.columns[role]}
        ranks = rank_languages(file, tags.values(), language if role == "name" else None)
        if language and role == "description":
            ranks[language.lower()] = -1
        headings.columns[role] = sorted(tags, key=lambda column: ranks[tags[column]])


def _tidy_rows(file: Location) -> Iterator[Row]:
    for line, written in read_rows(file):
        cells = list(map(clean_cell, written))
        if "\0" in "".join(cells):
            raise nul_error(file, line)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _find_header(file: Location, rows: Iterator[Row]) -> tuple[list[str], Iterator[Row]]:
    """The headings, given or guessed, and the rows below them."""
    head = list(islice(rows, _MAX_TITLE_ROWS))
    if not head:
        raise InputError(f"{file} is empty.")
    position = _header_position([cells for _, cells in head])
    start = next((row for row, (_, cells) in enumerate(head) if len(cells) > 1), 0)
    _refuse_papers(file, head[start if position is None else position][1])
    if position is not None:
        return head[position][1], chain(head[position + 1 :], rows)
    body = [*head[start:], *islice(rows, MAX_ROWS + 1)]
    if not (headings := _guess_headings([cells for _, cells in body])):
        line, cells = body[0]
        raise InputError(
            f"{file} is not a taxonomy in a form that hmltc knows. Line {line} has {', '.join(cells)[:120]!r}. "
            "A table needs headings such as id, parent and name; a plain list of names needs the heading name."
        )
    return headings, iter(body)


def _header_position(head: list[list[str]]) -> int | None:
    strengths = [TableHeader(cells).strength for cells in head]
    found = [row for row, strength in enumerate(strengths) if strength > 1]
    if not found and all(len(cells) == 1 for cells in head[:2]):
        found = [row for row, strength in enumerate(strengths[:3]) if strength and len(head[row]) == 1]
        if found and not are_names([cells[0] for cells in head[found[0] + 1 :]]):
            return None
    if not found:
        return None
    # In Annif's TSV, which has no header, a subject may well be called "Name" or "Category".
    follows_topics = any(is_uri(bare(cells[0])) and len(cells) > 1 for cells in head[: found[0]])
    return None if follows_topics else found[0]


def _refuse_papers(file: Location, header: list[str]) -> None:
    headings = {heading_key(heading.partition("[")[0]) for heading in header}  # DSpace adds a [language].
    roles = TableHeader(header)
    has_topics = roles.columns["parent"] or roles.levels or headings & _TOPIC_HEADINGS
    is_citation = (len(headings & _CITATION_HEADINGS) > 1 and not has_topics) or headings >= _EXPORT_HEADINGS
    if is_citation or (headings & _PAPER_HEADINGS and not is_uri(bare(header[0]))):
        raise InputError(f"{file} looks like a table of papers, not a taxonomy.")
    if headings & _ID_HEADINGS and not has_topics and not roles.columns["id"]:
        raise InputError(f"{file} looks like a table of papers or of their labels, not a taxonomy.")


def _guess_headings(rows: list[list[str]]) -> list[str] | None:
    """Only where the cells leave no doubt, for the first row might be a header in words that are not known."""
    if any(len(cells) < 2 for cells in rows):
        return None
    first = [bare(cells[0]) for cells in rows]
    second = [bare(cells[1]) for cells in rows]
    if any(second) and set(second) <= {"", *first}:
        return ["id", "parent", "name", "description"]
    if all(map(is_uri, first)):
        if all(map(is_uri, second)):  # triples or links, and not names
            return None
        return ["uri", "label", "notation"]  # Annif's TSV
    if _are_codes(first):
        return ["code", "name"]
    if _are_codes(second):
        return ["name", "code"]  # MeSH's mtrees
    if path_separator(second) and not path_separator(first) and any(map(str.isdigit, first[0])):
        return ["id", "path"]
    return None


def _are_codes(ids: list[str]) -> bool:
    """Whether the codes make a tree, and the first of them is one and not a heading."""
    if any(" " in id_ or not id_ for id_ in ids):
        return False
    parents = implied_parents(dict.fromkeys(ids))
    if not any(parents.values()):
        return False
    first = ids[0]
    is_linked = bool(parents[first]) or any(first in above for above in parents.values())
    return is_linked or len(first) == 1 or any(map(str.isdigit, first))
