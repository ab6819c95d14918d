"""Undo a night of an index, or the promotion of a model."""

from typing import TYPE_CHECKING

from hmltc.cli.commands.classify import show_version
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.rollback import RollbackResult


def show(result: "RollbackResult", out: Printer) -> None:
    if "report" not in result:
        out.line(f"Version {result['version']} is the champion of {result['out']} again.")
        out.line(f"Version {result['withdrawn']} is withdrawn, and promote will not bring it back.")
        out.line(
            "An index keeps the withdrawn model's subjects until it is rolled back too, or gets a snapshot."
        )
        return
    report = result["report"]
    out.line(f"Published version {result['restored']} again, in place of version {result['withdrawn']}.")
    for note in report["notes"]:
        out.line(f"Note: {note}")
    show_version(report, out)
    if not report["counts"]["changed"] and not report["counts"]["removed"]:
        out.line("No paper differs between the two.")
        if number := result["before_last_change"]:
            out.line(f"To undo the last run that changed a paper, roll back with --to {number}.")
        return
    out.line("To repair the catalogue, export with --changed.")
    out.line("For a MARC merge, first fetch the records again, or it would undo cataloguers' later edits.")
    out.line("What was good in the undone runs comes back with the next snapshot, or with their deltas.")
