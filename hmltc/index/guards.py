"""The limits that keep a broken input from emptying an index, and then the catalogue."""

from collections.abc import Mapping

from hmltc.core.errors import InputError


def check_deletions(counts: Mapping[str, int], indexed: int, most: float) -> None:
    """For a snapshot. A file that was cut short ends in one reject, which does not explain its loss."""
    unexplained = max(0, counts["unproved"] - counts["nameless"])
    lacking = counts["lacking"] + unexplained
    if most < 1 and lacking > most * indexed:
        raise InputError(
            f"This snapshot {'lacks' if unexplained else 'would delete'} {lacking:,} of the index's {indexed:,} "
            f"papers, over the limit of {most:.0%}, so nothing was changed. If the input holds only "
            "changes, add --delta. If the papers are really gone, add --max-deletions 1."
        )


def check_lost_text(lost: int, indexed: int, most: float) -> None:
    """An export that kept its ids and lost its texts would clear the catalogue as surely as an empty one."""
    if lost > max(1, most * indexed):
        raise InputError(
            f"{lost:,} indexed papers had text and now have none, over the limit of {most:.0%}, so "
            "nothing was changed. Check the input with hmltc inspect. If it is right, add --max-deletions 1."
        )
