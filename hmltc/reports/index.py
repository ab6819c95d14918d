"""What an index's report shows."""

from typing import Any

from hmltc.index.report import REPORT
from hmltc.index.store import Version
from hmltc.reports.topics import tree_rows

_NO_PAPERS = {"papers": 0, "share": 0}


def index_data(version: Version) -> dict[str, Any]:
    run = (version.folder / REPORT).read_json()
    latest = (version.index / REPORT).read_json() if (version.index / REPORT).exists() else run
    found = {topic["id"]: topic for topic in run["topics"]}
    empty = _NO_PAPERS | {"change": 0 if run["previous_version"] else None}
    topics = [row | found.pop(row["id"], empty) for row in tree_rows(version.taxonomy)]
    retired = [topic | {"parent": -1, "level": None} for topic in found.values()]
    moved = [topic for topic in run["topics"] if topic["change"]][:16]
    return {
        "name": version.index.name,
        "run": run,
        "failure": latest if latest["status"] == "failed" else None,
        "topics_used": sum(topic["papers"] > 0 for topic in topics),
        "topics_known": len(topics),
        "drawn": {"topics": topics + retired, "moved": moved, "compared": bool(run["previous_version"])},
    }
