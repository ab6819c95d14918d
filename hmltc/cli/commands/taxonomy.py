"""Show a taxonomy's size, problems and tree, or what changed between two versions."""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted

_TREE_LINES = 200
_CHANGES_SHOWN = 40
_Children = Mapping[str | None, list[dict[str, Any]]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a taxonomy, or a corpus, model or index")
    parser.add_argument("--diff", metavar="NEWER", help="list what was added, removed, renamed and moved")
    parser.add_argument("--under", metavar="TOPIC", help="show the tree below this id, name or path")
    options.add_language(parser)


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.describe_taxonomy(**arguments)


def show(result: dict[str, Any], out: Printer) -> None:
    if "newer" in result:
        _show_changes(result, out)
    else:
        _show_tree(result["tree"], out)
    out.line()
    _show_figures(f"{result['file']} ({result['format']})", result, out)
    if "newer" in result:
        _show_figures("The newer version", result["newer"], out)


def _show_figures(title: str, figures: dict[str, Any], out: Printer) -> None:
    out.line(f"{title}: {counted(figures['topics'], 'topic')} in {counted(figures['depth'], 'level')}.")
    keys = ("leaves", "several_parents", "repeated_names", "retired")
    facts = [f"{key.replace('_', ' ')}: {figures[key]:,}" for key in keys if figures[key]]
    out.line(f"  By level: {' / '.join(f'{count:,}' for count in figures['by_level'])}; {'; '.join(facts)}.")
    for problem in figures["problems"]:
        out.line(f"  Warning: {problem}")


def _show_tree(topics: list[dict[str, Any]], out: Printer) -> None:
    ids, children = {topic["id"] for topic in topics}, defaultdict(list)
    for topic in topics:
        for parent in [parent for parent in topic["parents"] if parent in ids] or [None]:
            children[parent].append(topic)
    levels, is_whole = _levels_that_fit(children)
    for line in _branches(children, None, levels, ""):
        out.line(line)
    if not is_whole:
        out.line("This is the top of the tree. --under TOPIC shows a branch, and --json lists all.")


def _levels_that_fit(children: _Children) -> tuple[int, bool]:
    """How many levels to show, and whether that is all of them."""
    level, lines, levels = children[None], 0, 0
    while level and (lines + len(level) <= _TREE_LINES or lines <= 1):
        lines, levels = lines + len(level), levels + 1
        level = [child for topic in level for child in children.get(topic["id"], ())]
    return levels, not level and lines <= _TREE_LINES


def _branches(children: _Children, parent: str | None, levels: int, indent: str) -> Iterator[str]:
    family = children.get(parent, [])
    for topic in family[:_TREE_LINES]:
        hidden = f"  +{topic['below']:,}" if levels == 1 and topic["below"] else ""
        yield f"{indent}{_named(topic)}{hidden}"
        if levels > 1:
            yield from _branches(children, topic["id"], levels - 1, indent + "  ")
    if len(family) > _TREE_LINES:
        yield f"{indent}… and {len(family) - _TREE_LINES:,} more"


def _named(topic: dict[str, Any]) -> str:
    is_path = topic["id"].rpartition(" > ")[2] == topic["name"]
    return " ".join((topic["name"] if is_path else f"{topic['name']} [{topic['id']}]").split())


def _show_changes(result: dict[str, Any], out: Printer) -> None:
    for kind in ("added", "removed", "renamed", "moved"):
        out.line(f"{kind.capitalize()}: {len(result[kind]):,}")
        for change in result[kind][:_CHANGES_SHOWN]:
            out.line(f"  {_named(change)}{_detail(change)}")
        if len(result[kind]) > _CHANGES_SHOWN:
            out.line(f"  … and {len(result[kind]) - _CHANGES_SHOWN:,} more; --json lists all")


def _detail(change: dict[str, Any]) -> str:
    if "old_name" in change:
        return f", was {change['old_name']!r}"
    if "old_parents" in change:
        was, now = (", ".join(change[key]) or "the top" for key in ("old_parents", "parents"))
        return f", from {was} to {now}"
    if change.get("replaced_by"):
        return f", replaced by {', '.join(change['replaced_by'])}"
    return f", under {', '.join(change['parents'])}" if change.get("parents") else ""
