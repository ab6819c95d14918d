"""The lines of a summary that `prepare` and `classify` share: what became of the input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.prepare import PrepareResult
    from hmltc.core.folders.schemas import UnmatchedId
    from hmltc.index.report import ClassifyResult

LONG_TEXTS = (
    "with a title or an abstract of over 100,000 characters, of which the rest is taken as the full text"
)
_UNMATCHED_SHOWN = 20


def show_reading(result: "PrepareResult | ClassifyResult", out: Printer) -> None:
    for note in result["notes"]:
        out.line(f"Note: {note}")
    if made := result["counts"]["made_id"]:
        out.line(f"{counted(made, 'record')} had no id, and got one made from the text.")
    if cut := result["counts"]["cut"]:
        out.line(f"{counted(cut, 'paper')} {LONG_TEXTS}.")
    conflicts = result["id_conflicts"]
    if shared := conflicts["shared_key_papers"]:
        out.line(
            f"Different papers have the same key, so {counted(shared, 'paper')} got a longer id: "
            f"{_listed(conflicts['shared_key_ids'], shared)}."
        )
    if differing := conflicts["differing_duplicates"]:
        out.line(
            f"{counted(differing, 'record')} gave way to a later one with the same id and a different text, "
            f"such as {', '.join(conflicts['differing_ids'])}. If they are different papers, name a column of "
            "unique ids with --field id=COLUMN."
        )
    for reject in result["rejects"]:
        out.line(f"Rejected: {reject}")


def _listed(first: Sequence[str], total: int) -> str:
    return ", ".join(first) + (", …" if total > len(first) else "")


def show_unmatched(unmatched: "Sequence[UnmatchedId]", total: int, full_list: str, out: Printer) -> None:
    shown = unmatched[:_UNMATCHED_SHOWN]
    for entry in shown:
        out.line(f"  {entry['id']!r}" + (f": did you mean {entry['near']!r}?" if entry["near"] else ""))
    if shown and total > len(shown):
        out.line(f"  and {total - len(shown):,} more, listed in {full_list}")
