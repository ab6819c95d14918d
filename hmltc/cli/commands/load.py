"""Send what has changed in an index to a search engine."""

from typing import TYPE_CHECKING

from hmltc.cli.commands.export import headings, papers_and_removals, passed_over
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.upload import UploadResult


def show(result: "UploadResult", out: Printer) -> None:
    what = papers_and_removals(result["papers"], result["removed"])
    out.line(f"Loaded {what} of version {result['version']} (--since {result['since']}): {result['url']}")
    out.line(headings(result))
    for line in passed_over(result):
        out.line(line)
