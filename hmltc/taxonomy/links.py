"""Tables with a row per topic. A column names the parents, or the codes imply them, or the list is flat."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from hmltc.errors import InputError
from hmltc.taxonomy.codes import implied_parents, restored
from hmltc.taxonomy.draft import Draft
from hmltc.taxonomy.names import bare, folded
from hmltc.taxonomy.table import Table, split_cell

_NO_PARENT = {"null", "none", "na", "n/a", "nan", "-", "\\n", "0", "-1", "root"}


def read_links(table: Table, draft: Draft) -> None:
    name_role = "name" if table.has("name") or not table.has("id") else "description"
    names = [table.first(name_role, cells) for _, cells in table.rows]
    ids = _ids(table, names, draft)
    if table.has("parent"):
        parents = _given_parents(table, ids, names)
    else:
        implied = implied_parents(dict.fromkeys(ids)) if table.has("id") else {}
        parents = [implied.get(id_, ()) for id_ in ids]
        _check_unused(table, {*ids, *names}, draft, is_flat=not any(parents))
    for row, id_, name, above in zip(table.rows, ids, names, parents, strict=True):
        table.add(draft, row, id_, name, above)


def _ids(table: Table, names: list[str], draft: Draft) -> list[str]:
    column = next(iter(table.headings.columns["id"]), None)
    ids = names if column is None else [bare(cells[column]) for _, cells in table.rows]
    lines = [line for line, _ in table.rows]
    if not all(ids):
        raise InputError(f"{table.file}, line {lines[ids.index('')]}: the topic has no id.")
    if column is None or table.has("parent"):
        return ids
    mended = restored(table.file, lines, ids)
    if changed := [at for at, id_ in enumerate(ids) if id_ != mended[at]]:
        draft.problems.append(
            f"Codes that a spreadsheet had made into numbers are restored, such as {mended[changed[0]]} "
            f"from {ids[changed[0]]} on line {lines[changed[0]]}: {len(changed):,}."
        )
        for at in changed:
            table.rows[at][1][column] = mended[at]
    return mended


def _given_parents(table: Table, ids: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]]:
    known, named = set(ids), defaultdict(set)
    for (_, cells), id_, name in zip(table.rows, ids, names, strict=True):
        for other in (name, *table.cells("id", cells)):
            named[folded(bare(other))].add(id_)
    columns = table.headings.columns["parent"]
    same = [c for c in columns if table.headings.cells[c].lower() == table.headings.cells[columns[0]].lower()]
    return [
        tuple(p for c in same for p in _parents(f"{table.file}, line {line}", cells[c], known, named))
        for line, cells in table.rows
    ]


def _parents(where: str, cell: str, ids: set[str], named: Mapping[str, set[str]]) -> list[str]:
    if not cell or cell in ids:
        return [cell] if cell else []
    found = []
    for given in [cell] if folded(cell) in named else split_cell(cell):
        pieces = [bare(piece) for piece in re.split(r"[,\s]+", given)]
        whole = given.removesuffix(".0")  # Data frames write a column of numbers with gaps so.
        if given in ids or whole in ids:
            found.append(given if given in ids else whole)
        elif len(matches := named.get(folded(given), set())) > 1:
            listed = ", ".join(sorted(matches)[:5])
            raise InputError(f"{where}: the parent {given!r} could be any of {listed}. Give its id.")
        elif matches or ids.issuperset(pieces):
            found += matches or pieces
        elif given.lower() not in _NO_PARENT and not given.endswith("owl#Thing"):
            found.append(given)
    return found


def _check_unused(table: Table, topics: set[str], draft: Draft, is_flat: bool) -> None:
    """A tree must not pass for a flat list just because a heading is not known."""
    used = {column for columns in table.headings.columns.values() for column in columns}
    used -= set(table.headings.columns["name"][1:]) - table.headings.languages.keys()
    unused = [column for column in range(len(table.headings.cells)) if column not in used]
    for column in unused:
        values = [
            cells[column] for _, cells in table.rows if cells[column] and cells.count(cells[column]) == 1
        ]
        if 2 * sum(value in topics for value in values) > len(values):
            raise InputError(
                f"{table.file}: the column {table.headings.cells[column]!r} names other topics. "
                "If these are the parents, call it parent. If not, remove it."
            )
    if unused and is_flat:
        listed = ", ".join(repr(table.headings.cells[column]) for column in unused[:10])
        draft.problems.append(f"The list is read as flat: no column gives parents. Not used: {listed}.")
