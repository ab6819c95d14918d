"""Keeping a spreadsheet from running users' text as a formula."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_SPACES = "\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
# An apostrophe that is already there gets another, so that taking one off always gives the text back.
_NEEDS_GUARD = f"^(['\t\r\n]|[{_SPACES}]*[-=+@－＝＋＠])"


def guard_formula(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it."""
    return f"'{cell}" if re.match(_NEEDS_GUARD, cell) else cell


def guard_formulas(cells: pa.StringArray) -> pa.StringArray:
    """`guard_formula` for a whole column."""
    guarded = pc.binary_join_element_wise("'", cells, "")
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_GUARD), guarded, cells)


def unguard_formula(cell: str) -> str:
    """The text of a guarded cell. An apostrophe that guards nothing, as in 's-Hertogenbosch, stays."""
    return cell[1:] if cell.startswith("'") and re.match(_NEEDS_GUARD, cell[1:]) else cell
