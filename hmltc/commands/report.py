"""`hmltc report`."""

from typing import TypedDict

from hmltc.commands.options.command import command
from hmltc.commands.options.themes import ReportOptions
from hmltc.index.index_versions import Version
from hmltc.web.reports.index import index_report
from hmltc.web.reports.page import report_file


class ReportResult(TypedDict):
    """What `hmltc.report` returns."""

    out: str
    version: int
    papers: int


@command(ReportOptions)
def report(options: ReportOptions) -> ReportResult:
    """Write an HTML page on an index: the collection by topic, and what moved since the run before.

    Args:
        The fields of `ReportOptions`.

    Returns:
        The page's path, and the number and size of the version that it shows.

    Raises:
        InputError: `index` is not an index, or is damaged.
        UsageError: `out` cannot be used for a report.

    Example:
        >>> hmltc.report("index", out="collection.html")["papers"]
    """
    file = report_file(options.out)
    version = Version.current(options.index)
    file.write_bytes(index_report(version).encode())
    return {"out": str(file), "version": version.number, "papers": version.manifest["papers"]}
