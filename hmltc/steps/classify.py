"""`hmltc classify`, and its UDF for a DataFrame of one's own."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from hmltc.classifier.decisions import STATUSES, Decider
from hmltc.classifier.model import check_model, load_topics
from hmltc.errors import UsageError
from hmltc.files.source import stamp
from hmltc.folders import check_output, fingerprint, hold
from hmltc.index.store import Version, publish, start_version
from hmltc.index.writer import VersionWriter
from hmltc.readers.base import ReadOptions
from hmltc.readers.formats import find_sources
from hmltc.steps.arguments import MAX_REJECTS, Paths, as_paths, check_share
from hmltc.steps.load import model_folder
from hmltc.storage import Location, PathLike
from hmltc.tracking.runs import tracked

_COUNTS = ("read", *STATUSES, "unchanged", "duplicate", "deleted", "rejected")
_OTHER_COUNTS = ("scored", "changed", "removed", "cut", "made_id")


def classify(
    model: PathLike,
    inputs: Paths,
    *,
    out: PathLike,
    delta: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
    max_rejects: float = MAX_REJECTS,
    max_deletions: float = 0.1,
    keep_versions: int = 3,
    reuse: bool = False,
) -> dict[str, Any]:
    """Bring an index up to date with a collection, and give the run's report."""
    check_share("max_rejects", max_rejects)
    check_share("max_deletions", max_deletions)
    index, options, started = (
        Location.of(out),
        ReadOptions(format, encoding, fields or {}),
        time.perf_counter(),
    )
    check_output(index, "index")
    sources, folder = find_sources(as_paths(inputs), options), model_folder(model)
    manifest, (taxonomy, facts, _) = check_model(folder), load_topics(folder)
    origin = {
        "model": manifest["fingerprint"],
        "inputs": {"papers": stamp(s.file for s in sources)},
        "settings": vars(options) | {"delta": delta},
    }

    from hmltc.spark import classify as job
    from hmltc.spark.session import spark_job

    with hold(index, "index") as work:
        previous = Version.current_if_any(index)
        if (
            reuse
            and previous
            and fingerprint({k: previous.manifest[k] for k in origin}) == fingerprint(origin)
        ):
            return (previous.folder / "report.json").read_json() | {"up_to_date": True}
        if delta and previous and previous.manifest["model"] != origin["model"]:
            raise UsageError(
                "A new model rescores every paper, so it needs a full snapshot. Leave out --delta."
            )
        with tracked("classify", origin | {"out": index}) as run:
            number, version = start_version(index, previous)
            writer = VersionWriter(version, number, origin["model"], Decider(taxonomy, facts.thresholds))
            scores = work / f"scores-{origin['model']}"
            with spark_job("Classifying") as spark:
                found = job.classify(
                    spark,
                    job.Classification(
                        sources,
                        folder,
                        manifest["scorer"] != "fast",
                        previous,
                        writer,
                        scores,
                        delta,
                        max_rejects,
                        max_deletions,
                    ),
                )
            counts = {name: found["counts"].get(name, 0) for name in (*_COUNTS, *_OTHER_COUNTS)}
            totals = {status: found["counts"].get(f"all_{status}", 0) for status in STATUSES}
            seconds = time.perf_counter() - started
            report = {
                "out": str(index),
                "version": number,
                "model": origin["model"],
                "counts": counts,
                "papers": sum(totals.values()),
                "totals": totals,
                "rejects": found["rejects"],
                "seconds": round(seconds, 2),
                "stage_seconds": found["stage_seconds"],
                "papers_per_second": round(counts["read"] / seconds),
            }
            (version / "taxonomy.json").write_json(taxonomy.to_json())
            (version / "report.json").write_json(report)
            publish(
                index,
                number,
                origin
                | {
                    "papers": report["papers"],
                    "counts": counts,
                    "topics": found["topics"],
                    "files": found["files"],
                },
                keep_versions,
            )
            run.log_metrics(report)
    return report


def spark_udf(model: PathLike) -> Callable[..., Any]:
    """A pandas UDF for the active Spark session: `udf("title", "abstract", "keywords")` is a column of index
    rows without their ids. The abstract and the keywords may be left out."""
    from hmltc.spark.session import get_session
    from hmltc.spark.shipping import ship_package
    from hmltc.spark.udf import classify_udf

    folder = model_folder(model)
    identity, spark = check_model(folder)["fingerprint"], get_session()
    ship_package(spark)
    return classify_udf(spark, folder, identity)
