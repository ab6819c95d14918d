"""ACM's CCSXML: the block that names a paper's branches of the classification, and how relevant each is."""

import html
import re
from typing import NamedTuple

_PART = re.compile(r"<concept_(id|desc|significance)\s*>([^<]*)")


class Branch(NamedTuple):
    id: str  # the ids from the top down, joined by dots
    path: str  # the names from the top down, or only the first and the last, joined by ~
    significance: int


def read_branches(label: str) -> list[Branch]:
    """Authors paste these blocks into LaTeX and edit them there, so they are often not well-formed XML."""
    branches = []
    for block in re.split(r"<concept\s*>", label)[1:]:
        parts = {key: " ".join(html.unescape(text).split()) for key, text in _PART.findall(block)}
        weight = re.match("[0-9]{1,9}", parts.get("significance", ""))
        if parts.get("id") or parts.get("desc"):
            branches.append(
                Branch(parts.get("id", ""), parts.get("desc", ""), int(weight[0]) if weight else 0)
            )
    return branches
