"""What an index's report shows."""

from typing import Any

from hmltc.index.index_versions import Version
from hmltc.index.report import REPORT
from hmltc.web.discovery.results import load_themes
from hmltc.web.reports.topics import MOST_TOPICS_SHOWN, topic_tree
from hmltc.web.reports.years import topics_over_time

_MOVES_SHOWN = 16


def index_data(version: Version) -> dict[str, Any]:
    run = (version.folder / REPORT).read_json()
    latest = (version.index / REPORT).read_json() if (version.index / REPORT).exists() else run
    is_compared = bool(run["previous_version"])
    by_id = {topic["id"]: topic for topic in run["topics"]}
    tree = topic_tree(version.taxonomy, {id_: topic["papers"] for id_, topic in by_id.items()})
    unused = {"papers": 0, "share": 0, "change": 0 if is_compared else None}
    topics = [row | by_id.pop(row["id"], unused) for row in tree["rows"]]
    # Topics that lost all their papers, as retired ones do, stay in the table while it has room.
    emptied = [topic | {"parent": -1, "level": None} for topic in by_id.values() if not topic["papers"]]
    is_whole = len(topics) == tree["known"]
    room = MOST_TOPICS_SHOWN if is_whole else MOST_TOPICS_SHOWN - len(topics)
    return {
        "name": version.index.name,
        "run": run,
        "failure": latest if latest["status"] == "failed" else None,
        "drift": run.get("drift"),  # Release 0.1.0 did not report it.
        "themes": load_themes(version),
        "tree": tree,
        "drawn": {
            "topics": topics + emptied[:room],
            "moved": [topic for topic in run["topics"] if topic["change"]][:_MOVES_SHOWN],
            "compared": is_compared,
            "years": topics_over_time(version, topics),
        },
    }
