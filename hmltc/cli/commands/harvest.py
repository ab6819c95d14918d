"""Fetch a repository's records by OAI-PMH, and on later runs only what changed."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.harvest import HarvestResult


def show(result: "HarvestResult", out: Printer) -> None:
    fetched = f"the changes since {result['since']}" if result["since"] else "every record"
    out.line(
        f"Harvested {fetched}: {result['added']:,} added, {result['changed']:,} changed, {result['deleted']:,} deleted."
    )
    out.line(
        f"{result['out']} is complete, with {counted(result['records'], 'record')} in {result['metadata_prefix']}."
    )
    for note in result["notes"]:
        out.line(f"Note: {note}")
