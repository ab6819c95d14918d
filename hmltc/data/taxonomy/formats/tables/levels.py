"""Tables with a column for each level, as OpenAlex's topics come."""

from collections import defaultdict
from collections.abc import Iterator

from hmltc.core.errors import InputError
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.tables.headers import Level
from hmltc.data.taxonomy.formats.tables.paths import Step, add_paths
from hmltc.data.taxonomy.formats.tables.table import Table


def read_levels(table: Table, builder: TaxonomyBuilder) -> None:
    levels = _from_the_top(table)
    for level in levels:
        if level.old_name is not None:
            table.headings.columns["synonyms"].append(level.old_name)
    paths = _with_distinct_ids(list(_paths(table, levels)))
    add_paths(table, builder, list(map(_with_own_name, paths, table.first("name"))))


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


def _with_own_name(path: list[Step], name: str) -> list[Step]:
    """A column of names beside the levels holds the last step."""
    return [*path, Step("", name)] if name and name != path[-1].name else path


def _steps(table: Table, level: Level) -> Iterator[Step]:
    """This level's step in each row."""
    blank = [""] * len(table)
    ids = blank if level.id is None else table.cells[level.id]
    names = blank if level.name is None else table.cells[level.name]
    for id_, name in zip(ids, names, strict=True):
        is_whole_number = id_.endswith(".0") and id_[:-2].isdigit()  # Data frames save 12 as 12.0.
        yield Step(id_[:-2] if is_whole_number else id_, name)


def _from_the_top(table: Table) -> list[Level]:
    """Words such as field and group have no fixed order, but a full table has fewer topics higher up."""
    levels = table.headings.levels
    if all(level.order[0] == 0 for level in levels):
        return sorted(levels, key=lambda level: level.order)
    steps = {level.stem: set(_steps(table, level)) for level in levels}
    has_gaps = [Step("", "") in steps[level.stem] for level in levels]
    if not any(has_gaps):
        return sorted(levels, key=lambda level: (len(steps[level.stem]), level.order))
    is_narrowest_first = levels[0].order > levels[-1].order and has_gaps[0] and not has_gaps[-1]
    return levels[::-1] if is_narrowest_first else levels


def _paths(table: Table, levels: list[Level]) -> Iterator[list[tuple[str, Step]]]:
    """Blank cells at the start of a row repeat those above, as in an outline or under merged cells."""
    filled: tuple[Step, ...] = ()
    for row, steps in enumerate(zip(*(_steps(table, level) for level in levels), strict=True)):
        start = next((depth for depth, step in enumerate(steps) if any(step)), None)
        if start is None or (start and not filled):
            raise InputError(f"{table.where(row)}: the row has no {levels[0].stem}, its top level.")
        filled = filled[:start] + steps[start:]
        path = []
        for depth, (level, step) in enumerate(zip(levels, filled, strict=True)):
            repeats_its_parent = depth and step.id and step == filled[depth - 1]
            if any(step) and not repeats_its_parent:
                path.append((level.stem, step))
        yield path
