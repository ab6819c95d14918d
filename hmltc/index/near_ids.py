"""Finding the paper's id that a spreadsheet may have turned into an id that matches none."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.index.data_files import IndexFile
from hmltc.index.local_keys import SUFFIX_PATTERN

LOOSENING = (
    (SUFFIX_PATTERN, ""),
    (r"^'?(0+(?=\d))?", ""),  # a guarding quote, and zeros before a number
    (r"^(\d+)[.,](\d*?)0*$", r"\1.\2"),  # a decimal comma, and zeros after a fraction
    (r"\.$", ""),
)
"""Patterns with their replacements, which make an id in lower case the same before and after a spreadsheet."""


def near_ids_in(unmatched: Collection[str], data: IndexFile) -> dict[str, str]:
    """For each unmatched id that has any, the first of the file's ids that are near it."""
    outlines = _outlines(pa.array(unmatched, pa.string()))
    by_loose_id: dict[str, str] = {}
    by_last_part: dict[str, str] = {}  # as 905 is of oai:library:905
    for rows in data.batches(["id"]):
        ids = rows["id"]
        for id_ in ids.filter(pc.is_in(_outlines(ids), outlines)).to_pylist():
            loose = _loose(id_)
            by_loose_id[loose] = min(id_, by_loose_id.get(loose, id_))
        last_parts = pc.replace_substring_regex(ids, r"^.*[:/)]", "")
        is_wanted = pc.is_in(last_parts, pa.array(unmatched, pa.string()))
        by_last_part.update(
            zip(last_parts.filter(is_wanted).to_pylist(), ids.filter(is_wanted).to_pylist(), strict=True)
        )
    return by_last_part | {id_: by_loose_id[_loose(id_)] for id_ in unmatched if _loose(id_) in by_loose_id}


def _loose(id_: str) -> str:
    id_ = id_.lower()
    for pattern, replacement in LOOSENING:
        id_ = re.sub(pattern, replacement, id_, count=1)
    return id_


def _outlines(ids: pa.StringArray) -> pa.StringArray:
    """The same for ids that are near each other, and for a few more. It is far quicker than `_loose`."""
    before_suffix = pc.list_element(pc.split_pattern(pc.utf8_lower(ids), "~", max_splits=1), 0)
    return pc.utf8_trim(pc.replace_substring(before_suffix, ",", "."), "0'.")
