"""Show a taxonomy's size, problems and tree, or what changed between two versions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from heapq import nlargest
from typing import TYPE_CHECKING, Any

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.taxonomy import TaxonomyDescription, TaxonomyFigures, TreeEntry

_TREE_LINES = 200
_EXAMPLES_SHOWN = 20  # of more topics side by side than a tree may have lines
_CHANGES_SHOWN = 40
_Children = Mapping[str | None, list["TreeEntry"]]  # by the parent's id; None for the top


def show(result: "TaxonomyDescription", out: Printer) -> None:
    if "newer" in result:
        _show_changes(result, out)
    else:
        _show_tree(result["tree"], out)
    out.line()
    _show_figures(f"{result['file']} ({result['format']})", result, out)
    if "newer" in result:
        _show_figures("The newer version", result["newer"], out)


def _show_figures(title: str, figures: "TaxonomyFigures", out: Printer) -> None:
    out.line(f"{title}: {counted(figures['topics'], 'topic')} in {counted(figures['depth'], 'level')}.")
    counts = {
        "leaves": figures["leaves"],
        "several parents": figures["several_parents"],
        "repeated names": figures["repeated_names"],
        "retired": figures["retired"],
        "merged into a topic of the same name": figures["merged"],
    }
    facts = "; ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
    by_level = " / ".join(f"{count:,}" for count in figures["by_level"])
    out.line(f"  By level: {by_level}; {facts}.")
    if figures["kinds"]:
        out.line(
            "  By kind: " + "; ".join(f"{kind}: {count:,}" for kind, count in figures["kinds"].items()) + "."
        )
    for problem in figures["problems"]:
        out.line(f"  Warning: {problem}")


def _show_tree(topics: list["TreeEntry"], out: Printer) -> None:
    ids = {topic["id"] for topic in topics}
    children: dict[str | None, list[TreeEntry]] = defaultdict(list)
    for topic in topics:
        parents: list[str | None] = [parent for parent in topic["parents"] if parent in ids]
        for parent in parents or [None]:
            children[parent].append(topic)
    levels, is_whole = _levels_that_fit(children)
    for line in _branches(children, None, levels, ""):
        out.line(line)
    if not is_whole and len(children[None]) == len(topics):
        out.line("This is the start of a flat list. --under NAME finds a topic, and --json lists all.")
    elif not is_whole:
        out.line("This is the top of the tree. --under TOPIC shows a branch, and --json lists all.")


def _levels_that_fit(children: _Children) -> tuple[int, bool]:
    """How many levels to show, and whether that is all of them."""
    level = children[None]
    lines = 0
    levels = 0
    while level and (lines + len(level) <= _TREE_LINES or lines <= 1):
        lines += len(level)
        levels += 1
        level = [child for topic in level for child in children.get(topic["id"], ())]
    return levels, not level and lines <= _TREE_LINES


def _branches(children: _Children, parent: str | None, levels: int, indent: str) -> Iterator[str]:
    siblings = children.get(parent, [])
    shown = siblings
    if len(siblings) > _TREE_LINES:  # The largest branches tell the most about a vocabulary.
        shown = nlargest(_EXAMPLES_SHOWN, siblings, key=lambda topic: topic["below"])
    for topic in shown:
        hidden = f"  +{topic['below']:,}" if levels == 1 and topic["below"] else ""
        yield f"{indent}{_named(topic)}{hidden}"
        if levels > 1:
            yield from _branches(children, topic["id"], levels - 1, indent + "  ")
    if len(shown) < len(siblings):
        yield f"{indent}… and {len(siblings) - len(shown):,} more"


def _named(topic: Mapping[str, Any]) -> str:
    is_path = topic["id"].rpartition(" > ")[2] == topic["name"]
    return " ".join((topic["name"] if is_path else f"{topic['name']} [{topic['id']}]").split())


def _show_changes(result: Mapping[str, Any], out: Printer) -> None:
    for kind in ("added", "removed", "renamed", "moved"):
        out.line(f"{kind.capitalize()}: {len(result[kind]):,}")
        for change in result[kind][:_CHANGES_SHOWN]:
            out.line(f"  {_named(change)}{_detail(change)}")
        if len(result[kind]) > _CHANGES_SHOWN:
            out.line(f"  … and {len(result[kind]) - _CHANGES_SHOWN:,} more; --json lists all")


def _detail(change: Mapping[str, Any]) -> str:
    if "old_name" in change:
        return f", was {change['old_name']!r}"
    if "old_parents" in change:
        was = ", ".join(change["old_parents"]) or "the top"
        now = ", ".join(change["parents"]) or "the top"
        return f", from {was} to {now}"
    if change.get("replaced_by"):
        return f", replaced by {', '.join(change['replaced_by'])}"
    return f", under {', '.join(change['parents'])}" if change.get("parents") else ""
