"""`hmltc report`."""

from typing import Any

from hmltc.index.store import Version
from hmltc.reports.index import index_data
from hmltc.reports.page import render, report_file
from hmltc.storage import PathLike


def report(index: PathLike, *, out: PathLike) -> dict[str, Any]:
    """Write an HTML page on an index: the collection by topic, and what moved since the run before."""
    file, version = report_file(out), Version.current(index)
    file.write_bytes(render("index", index_data(version)).encode())
    return {"out": str(file), "version": version.number, "papers": version.manifest["papers"]}
