"""`hmltc export`."""

import json
from typing import Any

from hmltc.classifier.decisions import ROWS
from hmltc.errors import UsageError
from hmltc.index.store import Version
from hmltc.storage import Location, PathLike
from hmltc.tracking.runs import tracked


def export(index: PathLike, *, to: str, out: PathLike) -> dict[str, Any]:
    """Write an index for a catalogue to load."""
    version, target = Version.current(index), Location.of(out)
    if to != "jsonl":
        raise UsageError(f"There is no export format {to!r}.")
    if target.is_folder():
        raise UsageError(f"{target} is a folder. Name a file.")
    with tracked("export", {"to": to, "out": target, "version": version.number}) as run:
        with target.create() as sink:
            for rows in version.batches("rows", ROWS.names):
                sink.write(
                    "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows.to_pylist()).encode()
                )
        summary = {
            "out": str(target),
            "to": to,
            "version": version.number,
            "papers": version.manifest["papers"],
        }
        run.log_metrics(summary)
    return summary
