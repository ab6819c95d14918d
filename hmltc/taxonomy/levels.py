"""Tables with a column for each level, as OpenAlex's topics come."""

from collections import defaultdict
from collections.abc import Iterator

from hmltc.errors import InputError
from hmltc.taxonomy.draft import Draft
from hmltc.taxonomy.headings import Level
from hmltc.taxonomy.paths import Step, add_paths
from hmltc.taxonomy.table import Table


def read_levels(table: Table, draft: Draft) -> None:
    levels = _from_the_top(table)
    for level in levels:
        if level.old_name is not None:
            table.headings.columns["synonyms"].append(level.old_name)
    rows = zip(table.rows, _with_distinct_ids(list(_paths(table, levels))), strict=True)
    add_paths(table, draft, [_with_own_name(table, cells, path) for (_, cells), path in rows])


def _with_distinct_ids(paths: list[list[tuple[str, Step]]]) -> list[list[Step]]:
    """Each level may count from 1. If two share an id, every id gets its level in front."""
    owners = defaultdict(set)
    for path in paths:
        for level, step in path:
            owners[step.id].add(level)
    clash = any(id_ and len(levels) > 1 for id_, levels in owners.items())
    return [
        [step._replace(id=f"{level}/{step.id}") if clash and step.id else step for level, step in path]
        for path in paths
    ]


def _with_own_name(table: Table, cells: list[str], path: list[Step]) -> list[Step]:
    """A column of names beside the levels holds the last step."""
    name = table.first("name", cells)
    return [*path, Step("", name)] if name and name != path[-1].name else path


def _step(level: Level, cells: list[str]) -> Step:
    id_, name = ("" if column is None else cells[column] for column in (level.id, level.name))
    is_whole = id_.endswith(".0") and id_[:-2].isdigit()  # Data frames save 12 as 12.0.
    return Step(id_[:-2] if is_whole else id_, name)


def _from_the_top(table: Table) -> list[Level]:
    """Words such as field and group have no fixed order, but a full table has fewer topics higher up."""
    levels = table.headings.levels
    if all(level.order[0] == 0 for level in levels):
        return sorted(levels, key=lambda level: level.order)
    values = {level.stem: {_step(level, cells) for _, cells in table.rows} for level in levels}
    has_gaps = [Step("", "") in values[level.stem] for level in levels]
    if not any(has_gaps):
        return sorted(levels, key=lambda level: (len(values[level.stem]), level.order))
    return levels[::-1] if levels[0].order > levels[-1].order and has_gaps[0] and not has_gaps[-1] else levels


def _paths(table: Table, levels: list[Level]) -> Iterator[list[tuple[str, Step]]]:
    """Blank cells at the start of a row repeat those above, as in an outline or under merged cells."""
    above: list[Step] = []
    for line, cells in table.rows:
        steps = [_step(level, cells) for level in levels]
        start = next((at for at, step in enumerate(steps) if any(step)), None)
        if start is None or (start and not above):
            raise InputError(f"{table.file}, line {line}: the row has no {levels[0].stem}, its top level.")
        above = above[:start] + steps[start:]
        yield [
            (level.stem, step)
            for at, (level, step) in enumerate(zip(levels, above, strict=True))
            if any(step) and not (at and step.id and step == above[at - 1])
        ]
