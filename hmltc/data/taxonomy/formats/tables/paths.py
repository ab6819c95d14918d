"""Lists of paths, such as `Physics > Optics`: one to a line, or in a column of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.text import open_text
from hmltc.data.taxonomy.columns import MAX_LEVELS
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder, nul_error, too_many_topics
from hmltc.data.taxonomy.formats.tables.headers import TableHeader
from hmltc.data.taxonomy.formats.tables.table import MAX_ROWS, Table
from hmltc.data.taxonomy.names import ACM_ROOT, are_names, bare, clean_cell, path_separator, split_path
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_MAX_LINE = 1 << 16
_COMMON_IN_TEXT = ("/", " / ", "\\", "|", "--", " -- ", "~", ">")
_STARTS_WITH_ID = re.compile(r"[^\s\d,;]*+\d[\w.-]*+[,;]")


class Step(NamedTuple):
    id: str
    name: str


def is_path_list(head: str) -> bool:
    """Commas are common in names, so a list of paths cannot be read as a table."""
    lines = [line for line in map(_unquoted, head.splitlines()) if line]
    if any("\t" in line or TableHeader(re.split("[,;|]", line)[:50]).strength > 1 for line in lines[:20]):
        return False
    if 2 * sum(bool(_STARTS_WITH_ID.match(line)) for line in lines) > len(lines):
        return False
    separator = path_separator(lines)
    if separator is None or not are_names([name for line in lines for name in split_path(line, separator)]):
        return False
    if separator not in _COMMON_IN_TEXT:
        return True
    return _look_like_a_tree(lines, separator) and not _look_like_a_table(lines, separator)


def _look_like_a_table(lines: Sequence[str], separator: str) -> bool:
    """Headings above rows whose cells hold slashes or the like, as DOIs, dates and addresses do."""
    first, *others = lines[:20]
    if separator in first or any(line.startswith(first) for line in others):
        return False
    return any(all(delimiter in line for line in (first, *others)) for delimiter in ",;")


def _look_like_a_tree(lines: Sequence[str], separator: str) -> bool:
    """Two lines in three are paths, or most paths start as another line does."""
    paths = [path for line in lines if (path := split_path(line, separator))]
    tops = Counter(path[0] for path in paths)
    longer = [path for path in paths if len(path) > 1]
    return 3 * len(longer) >= 2 * len(paths) or 2 * sum(tops[path[0]] > 1 for path in longer) > len(longer)


def _unquoted(line: str) -> str:
    """A line of a one-column sheet as its cell. Comments count as blank."""
    line = clean_cell(line).rstrip(",;").strip()
    if len(line) > 1 and line[0] == line[-1] == '"':
        return line[1:-1].replace('""', '"').strip()
    return "" if line.startswith("#") else line


def read_path_list(file: Location, language: str | None) -> Taxonomy:
    numbers = []
    paths = []
    with open_text(file) as text:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
            if len(line) == _MAX_LINE:
                raise InputError(
                    f"{file}, line {number}: the path is over the limit of {_MAX_LINE:,} characters."
                )
            if number > MAX_ROWS:
                raise too_many_topics(file)
            if "\0" in line:
                raise nul_error(file, number)
            if path := _unquoted(line):
                numbers.append(number)
                paths.append(path)
    start = next((row + 1 for row, path in enumerate(paths[:3]) if TableHeader([path]).strength), 0)
    builder = TaxonomyBuilder(file)
    table = Table(file, TableHeader(["path"]), numbers[start:], [paths[start:]])
    table.drop_totals(builder.problems)
    read_paths(table, builder)
    return builder.build()


def read_paths(table: Table, builder: TaxonomyBuilder) -> None:
    written = table.first("path")
    separator = path_separator(written) or path_separator(written, share=0) or " > "
    paths = [[Step("", name) for name in split_path(path, separator)] for path in written]
    if not all(paths):
        raise InputError(f"{table.where(paths.index([]))}: the topic has no path.")
    if all(path[0].name == ACM_ROOT for path in paths):
        table.keep_rows([row for row, path in enumerate(paths) if path[1:]])
        paths = [path[1:] for path in paths if path[1:]]
    add_paths(table, builder, paths)


def add_paths(table: Table, builder: TaxonomyBuilder, paths: Sequence[Sequence[Step]]) -> None:
    """Add each row's topic and those above it. A topic that no row gives an id has its path for one."""
    own_ids = list(map(bare, table.first("id")))
    given = {tuple(path): id_ for path, id_ in zip(paths, own_ids, strict=True) if id_}
    ids = []
    parents_of_rows = []
    for row, (path, own_id) in enumerate(zip(paths, own_ids, strict=True)):
        if len(path) > MAX_LEVELS:
            raise InputError(f"{table.where(row)}: the path is over the limit of {MAX_LEVELS} levels.")
        parents: tuple[str, ...] = ()
        for depth, step in enumerate(path[:-1], 1):
            id_ = step.id or given.get(tuple(path[:depth])) or _path_id(path[:depth])
            builder.add(Topic(id_, step.name, parents), table.lines[row])
            parents = (id_,)
        ids.append(path[-1].id or own_id or given.get(tuple(path)) or _path_id(path))
        parents_of_rows.append(parents)
    table.add_topics(builder, ids, [path[-1].name for path in paths], parents_of_rows)


def _path_id(path: Sequence[Step]) -> str:
    return " > ".join(step.name or step.id for step in path)
