"""The report on an index."""

from typing import Any

import numpy as np
import pyarrow as pa

from hmltc.index.index_versions import Version
from hmltc.index.report import REPORT, TopicShare, read_report
from hmltc.index.stored_rows import read_rows
from hmltc.web.discovery.results import load_themes
from hmltc.web.reports.page import render
from hmltc.web.reports.topics import PageTopics
from hmltc.web.reports.years import topics_over_time

_MOVES_SHOWN = 16


def index_report(version: Version) -> str:
    run = read_report(version)
    latest = (version.index / REPORT).read_json() if (version.index / REPORT).exists() else run
    papers = _by_column(version, run["topics"], "papers").astype(np.int64)
    changes = _by_column(version, run["topics"], "change")
    # A topic that has lost all its papers stays in the table.
    topics = PageTopics.of(version.taxonomy, papers + (changes != 0))
    headings = _count_headings(version)
    data: dict[str, Any] = {
        "name": version.index.name,
        "run": run,
        "failure": latest if latest["status"] == "failed" else None,
        "themes": load_themes(version),
        "topics": topics,
        "headings": int(headings.sum()),
        "topics_in_use": np.count_nonzero(headings),
        "moved": [topic for topic in run["topics"] if topic["change"]][:_MOVES_SHOWN],
        "drawn": {
            "topics": topics.table(papers=papers, headings=headings, change=changes),
            "papers": run["papers"],
            "compared": bool(run["previous_version"]),
            "years": topics_over_time(version, topics.columns, papers),
        },
    }
    return render("index", data)


def _by_column(version: Version, shares: list[TopicShare], field: str) -> np.ndarray:
    """0 for the topics that the night's report does not list."""
    columns = version.taxonomy.columns(pa.array([share["id"] for share in shares], pa.string()))
    listed = np.array([dict(share)[field] or 0 for share in shares], float)
    values = np.zeros(len(version.taxonomy))
    values[columns[columns >= 0]] = listed[columns >= 0]
    return values


def _count_headings(version: Version) -> np.ndarray:
    """For each topic, the papers that have it as a direct topic."""
    counts = np.zeros(len(version.taxonomy), np.int64)
    for batch in read_rows(version, ["direct"]):
        np.add.at(counts, version.taxonomy.columns(batch["direct"].flatten()), 1)
    return counts
