"""Tables with a row per topic. A column names the parents, or the codes imply them, or the list is flat."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from hmltc.core.errors import InputError
from hmltc.data.files.table import read_rows
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.tables.codes import implied_parents, restore_msc_codes
from hmltc.data.taxonomy.formats.tables.headers import heading_key
from hmltc.data.taxonomy.formats.tables.kinds import mark_class_numbers
from hmltc.data.taxonomy.formats.tables.nesting import nesting_evidence
from hmltc.data.taxonomy.formats.tables.table import Table, split_cell
from hmltc.data.taxonomy.names import bare, folded

_NO_PARENT = {"null", "none", "na", "n/a", "nan", "-", "\\n", "0", "-1", "root"}
_COLUMNS_SHOWN = 10
_WORDS_IN_A_TITLE = 5
_ROWS_SEARCHED = 200
_NUMBERED_NAME = re.compile(r"([A-Z]?[\d.]*\d)\.?\s")
_COUNT_HEADING = re.compile("level|depth|order|sortorder|position|rank|count")  # may equal ids by chance


def read_links(table: Table, builder: TaxonomyBuilder) -> None:
    names = table.first("name" if table.has("name") or not table.has("id") else "description")
    ids = _read_ids(table, names, builder)
    if not table.has("name") and (note := _no_names_note(table)):
        builder.problems.append(note)
    if table.has("parent"):
        parents = _ParentCells(table, ids, names).parents()
    else:
        parents = _parents_from_codes(table, ids)
        _check_for_a_parent_column(table, {*ids, *names}, builder, is_flat=not any(parents))
    if table.has("id") and (note := _nesting_note(table, ids, parents)):
        builder.problems.append(note)
    if not any(parents) and (note := _flat_list_note(table, ids, names)):
        builder.problems.append(note)
    if table.has("id"):
        mark_class_numbers(table, ids)
    table.add_topics(builder, ids, names, parents)


def _no_names_note(table: Table) -> str | None:
    """Names are what a catalogue gets, and what a model looks for in a text."""
    headings = table.headings
    unused = [repr(headings.cells[column]) for column in headings.unknown if any(table.cells[column])]
    if table.has("description"):
        source = f"the texts under {headings.cells[headings.columns['description'][0]]!r} stand in for them"
    elif unused:
        source = "the ids stand in for them"
    else:
        return None
    candidates = f" Not used: {', '.join(unused[:_COLUMNS_SHOWN])}." if unused else ""
    return f"No column holds names, so {source}. Give the column of names the heading name.{candidates}"


def _flat_list_note(table: Table, ids: list[str], names: list[str]) -> str | None:
    """Nearly any table can be read as a flat list, so say if it seems to be something else."""
    if _are_titles(table, names):
        return "The names are as long as the titles of papers. Is this file the taxonomy?"
    uses = Counter(filter(None, dict(zip(ids, names, strict=True)).values()))
    if 2 * sum(count for count in uses.values() if count > 1) > len(ids):
        name, count = uses.most_common(1)[0]
        return (
            f"Most topics share their names: {count:,} are called {name!r}. If each row is a paper and its "
            "label, give this file as --labels, and a file of topics as the taxonomy."
        )
    if set(map(heading_key, table.headings.cells)) == {"id", "topic"}:
        return (
            "The headings id and topic are those of a file of labels. If each row is a paper, give this file "
            "as --labels. If each is a topic, call the second column name."
        )
    if table.has("id"):
        return None
    codes = [found[1] for name in names if (found := _NUMBERED_NAME.match(name))]
    if 2 * len(codes) > len(names) and (evidence := nesting_evidence(codes)):
        return f"The list is read as flat, although {evidence}. To get the tree, move them to a column called code."
    if len(table.cells) == 1 and (line := _first_indented_line(table)):
        return (
            f"The list is read as flat, although line {line} is indented. To get the tree, write paths such "
            "as Physics > Optics, or add a column called parent."
        )
    return None


def _first_indented_line(table: Table) -> int | None:
    """The table's cells have lost their spaces, so its first rows are read again."""
    rows = islice(read_rows(table.file), _ROWS_SEARCHED)
    indented = (line for line, cells in rows if cells[0].startswith(("  ", "\t")))
    return next(indented, None)


def _are_titles(table: Table, names: list[str]) -> bool:
    headings = [heading_key(table.headings.cells[position]) for position in table.headings.columns["name"]]
    is_long = [len(name.split()) >= _WORDS_IN_A_TITLE for name in names[:100]]
    return headings[:1] in (["title"], ["text"]) and 2 * sum(is_long) > len(is_long)


def _read_ids(table: Table, names: list[str], builder: TaxonomyBuilder) -> list[str]:
    ids = list(map(bare, table.columns("id")[0])) if table.has("id") else names
    if not all(ids):
        raise InputError(f"{table.where(ids.index(''))}: the topic has no id.")
    if not table.has("id") or table.has("parent"):
        return ids
    restored = restore_msc_codes(table.file, table.lines, ids)
    if changed := [row for row, id_ in enumerate(ids) if id_ != restored[row]]:
        first = changed[0]
        builder.problems.append(
            f"Codes that a spreadsheet had made into numbers are restored, such as {restored[first]} "
            f"from {ids[first]} on line {table.lines[first]}: {len(changed):,}."
        )
        table.columns("id")[0][:] = restored
    return restored


def _parents_from_codes(table: Table, ids: list[str]) -> list[tuple[str, ...]]:
    if not table.has("id"):
        return [()] * len(ids)
    heading = heading_key(table.headings.cells[table.headings.columns["id"][0]])
    implied = implied_parents(dict.fromkeys(ids), is_dewey=heading.startswith(("ddc", "dewey")))
    return [implied[id_] for id_ in ids]


def _nesting_note(table: Table, ids: list[str], parents: list[tuple[str, ...]]) -> str | None:
    is_flat = not any(parents)
    if not is_flat and table.has("parent"):
        return None
    tops = list(dict.fromkeys(id_ for id_, above in zip(ids, parents, strict=True) if not above))
    evidence = nesting_evidence(tops)
    if not evidence and is_flat:  # Further columns of ids, such as a notation beside a URI
        notations = (list(filter(None, column)) for column in table.columns("id")[1:])
        evidence = next(filter(None, map(nesting_evidence, notations)), None)
    if not evidence:
        return None
    outcome = (
        "The list is read as flat" if is_flat else f"{len(tops):,} topics of the list are read as top topics"
    )
    advice = "fill in the column of parents" if table.has("parent") else "add a column called parent"
    return f"{outcome}, although {evidence}. To get the tree, {advice}."


class _ParentCells:
    """Cells that name a row's parents: by id, by another of their ids, or by name."""

    def __init__(self, table: Table, ids: Sequence[str], names: Sequence[str]) -> None:
        self._table = table
        self._ids = ids
        self._names = names
        self._known = set(ids)

    def parents(self) -> list[tuple[str, ...]]:
        """Several columns count only under the same heading: parent_id and parent_name say the same."""
        headings = self._table.headings
        positions = headings.columns["parent"]
        parents: list[tuple[str, ...]] = [()] * len(self._table)
        for position in positions:
            if headings.cells[position].lower() != headings.cells[positions[0]].lower():
                continue
            for row, cell in enumerate(self._table.cells[position]):
                if cell in self._known:
                    parents[row] += (cell,)
                elif cell:
                    parents[row] += tuple(self._read_cell(cell, row))
        return parents

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        by_name = defaultdict(set)
        for column in (self._names, *self._table.columns("id")):
            for id_, cell in zip(self._ids, column, strict=True):
                by_name[folded(bare(cell))].add(id_)
        return by_name

    def _read_cell(self, cell: str, row: int) -> list[str]:
        items = split_cell(cell)
        if self._known.issuperset(items):
            return items
        if folded(cell) in self._by_name:
            items = [cell]
        return [parent for item in items for parent in self._read_item(item, row)]

    def _read_item(self, item: str, row: int) -> list[str]:
        for id_ in (item, item.removesuffix(".0")):  # Data frames write a column of numbers with gaps so.
            if id_ in self._known:
                return [id_]
        named = sorted(self._by_name.get(folded(item), ()))
        if len(named) > 1:
            raise InputError(
                f"{self._table.where(row)}: the parent {item!r} could be any of {', '.join(named[:5])}. Give its id."
            )
        if named:
            return named
        pieces = [bare(piece) for piece in re.split(r"[,\s]+", item)]
        if self._known.issuperset(pieces):
            return pieces
        return [] if item.lower() in _NO_PARENT or item.endswith("owl#Thing") else [item]


def _check_for_a_parent_column(
    table: Table, topics: set[str], builder: TaxonomyBuilder, is_flat: bool
) -> None:
    """A tree must not pass for a flat list just because a heading is not known."""
    headings = table.headings
    spare_names = [
        position for position in headings.columns["name"][1:] if position not in headings.languages
    ]
    unused = sorted(headings.unknown + spare_names)
    for position in unused:
        if _COUNT_HEADING.fullmatch(heading_key(headings.cells[position])):
            continue
        rows = zip(*table.cells, strict=True)
        values = [cells[position] for cells in rows if cells[position] and cells.count(cells[position]) == 1]
        if 2 * sum(value in topics for value in values) > len(values):
            raise InputError(
                f"{table.file}: the column {headings.cells[position]!r} names other topics. "
                "If these are the parents, call it parent. If not, remove it."
            )
    if unused and is_flat:
        listed = ", ".join(repr(headings.cells[position]) for position in unused[:_COLUMNS_SHOWN])
        builder.problems.append(f"The list is read as flat: no column gives parents. Not used: {listed}.")
