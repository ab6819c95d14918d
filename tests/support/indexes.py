"""Indexes with chosen scores, written by the real writer and without Spark."""

import zlib
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from hmltc.core.folders import hold
from hmltc.core.folders.index_manifest import VersionFacts
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.index.correction_tables import LABELS
from hmltc.index.corrections import CORRECTIONS, Corrections
from hmltc.index.digests import recoded_topics
from hmltc.index.heading_changes import HeadingChanges
from hmltc.index.index_settings import IndexSettings
from hmltc.index.index_versions import Version, next_number, publish
from hmltc.index.matching import EARLIER_STATE
from hmltc.index.outcome import VersionContents
from hmltc.index.report import REPORT, new_report
from hmltc.index.stored_rows import SCHEMAS, STORED, with_columns
from hmltc.index.writer import Destination, RowMaker, TableWriter
from hmltc.scoring.decisions import Decider, Policy, pack, unpack

TAXONOMY = Taxonomy(
    [
        Topic("cs", "Computing"),
        Topic("math", "Mathématiques"),
        Topic("cs/ai", 'AI, "so-called"', ("cs",)),
        Topic("logic", "Logic", ("cs", "math")),
        Topic("-a||b::", "=1+1||x::y|"),
    ]
)


def publish_night(
    index,
    papers,
    *,
    corrections=None,
    keep=3,
    taxonomy=TAXONOMY,
    kept=None,
    familiar=None,
    accepted=None,
    model="m1",
    fields=None,
    id_fields=None,
):
    """`papers` is a full snapshot, {id: {topic: score}}. A topic is given from a score of 0.5.

    `kept` is {id: {field: value}}. `familiar` and `accepted` are {id: bool}, and with the second the index has a
    precision of 0.9. `fields` is as for `classify`, and `id_fields` as in a manifest.
    """
    index = Location.of(index)
    kept = kept or {}
    decider = Decider(taxonomy, np.full(len(taxonomy), 0.5, np.float32))
    fixes = pa.Table.from_pylist([{"id": k, "labels": v} for k, v in (corrections or {}).items()], LABELS)
    names = {name: name for values in kept.values() for name in values}
    settings = IndexSettings(precision=None if accepted is None else 0.9, keep=names, fields=fields or {})
    with hold(index, "index"):
        previous = Version.current_if_any(index)
        number = next_number(previous)
        destination = Destination(index, number, is_whole=True)
        earlier = _earlier_rows(previous)
        recoded = recoded_topics(previous, taxonomy) if previous else pa.array([], pa.string())
        maker = RowMaker(number, model, Policy(decider, taxonomy), Corrections(fixes, taxonomy), recoded)
        removed = [
            {"id": id_, "changed_in": number if "digest" in row else row["changed_in"]}
            for id_, row in earlier.items()
            if id_ not in papers
        ]
        tables = {"removed": pa.RecordBatch.from_pylist(removed, SCHEMAS["removed"])}
        if papers:
            if accepted is not None:
                accepted = {id_: bool(accepted.get(id_)) or id_ in (corrections or ()) for id_ in papers}
            tables["rows"] = _rows(papers, earlier, kept, familiar or {}, accepted or {}, maker)
        contents = VersionContents.starting_from(None)
        for table, rows in tables.items():
            with TableWriter(destination, table) as writer:
                writer.add(rows)
            for file in writer.written:
                contents.add(table, file.entry, file.tally)
        save_taxonomy(destination.folder, taxonomy)
        (destination.folder / CORRECTIONS).write_table(fixes)
        about = {"model": model, "counts": {}, "taxonomy_changes": {}, "seconds": 0.0}
        report = new_report(
            index, previous, taxonomy, contents.tally, HeadingChanges(), settings=settings.in_force, **about
        )
        (destination.folder / REPORT).write_json(report)
        facts = VersionFacts(
            **dict.fromkeys(("inputs", "model_source", "model_facts", "decisions", "snapshot")),
            settings=asdict(settings),
            model=model,
            first_format=3,
            fields=["title", "abstract", "keywords"],
            watched_fields=[],
            id_fields=id_fields or {},
            tables=contents.tables,
            scans=[],
            papers=len(papers),
            topics=contents.topics,
            totals=dict(contents.tally.totals),
            counts=report["counts"],
            evidence=False,
            longest_ranking=20,
        )
        publish(index, number, facts, keep)


def _earlier_rows(previous):
    tables = ("rows", "removed") if previous else ()
    return {row["id"]: row for t in tables for batch in previous.batches(t) for row in batch.to_pylist()}


def _rows(papers, earlier, kept, familiar, accepted, maker):
    taxonomy = maker.policy.taxonomy
    given = np.array([[own.get(topic, 0) for topic in taxonomy.ids] for own in papers.values()], np.float32)
    scores = maker.policy.model.prune_dense(given, np.ones(len(papers), bool), taxonomy.is_leaf)
    entries = []
    for id_ in papers:
        values = [(name, str(value)) for name, value in kept.get(id_, {}).items() if value is not None]
        state = {name: earlier.get(id_, {}).get(name) for name in EARLIER_STATE.names}
        # The policy has no precision, so `accepted` reaches the digest by way of this hash.
        hashed = [*values, accepted[id_]] if accepted else values
        hashes = {"text_hash": 0, "kept_hash": zlib.crc32(repr(hashed).encode()) if hashed else 0}
        entries.append({"id": id_, "familiar": familiar.get(id_), "kept": values} | state | hashes)
    stored = pa.RecordBatch.from_pylist(entries, STORED)
    rows = maker.rows(with_columns(stored, {"candidates": unpack(pack(scores), taxonomy)}), scores)
    return with_columns(rows, {"accepted": pa.array([accepted.get(id_) for id_ in papers], pa.bool_())})
