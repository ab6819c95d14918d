"""Indexes with chosen scores, written by the real writer and without Spark."""

import zlib

import numpy as np
import pyarrow as pa

from hmltc.core.folders import hold
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.index.corrections import Corrections
from hmltc.index.data_files import TABLES
from hmltc.index.index_versions import Version, next_number, publish
from hmltc.index.stored_rows import SCHEMAS, STORED
from hmltc.index.writer import Destination, RowMaker, TableWriter, with_columns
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
_LABELS = pa.schema([("id", pa.string()), ("labels", pa.list_(pa.string()))])


def publish_night(index, papers, *, corrections=None, keep=3, taxonomy=TAXONOMY, kept=None, familiar=None):
    """`papers` is a full snapshot, {id: {topic: score}}. A topic is given from a score of 0.5.

    `kept` is {id: {field: value}}, and `familiar` is {id: bool}.
    """
    index = Location.of(index)
    kept = kept or {}
    decider = Decider(taxonomy, np.full(len(taxonomy), 0.5, np.float32))
    fixes = pa.Table.from_pylist([{"id": k, "labels": v} for k, v in (corrections or {}).items()], _LABELS)
    with hold(index, "index"):
        previous = Version.current_if_any(index)
        number = next_number(previous)
        destination = Destination(index, number, is_whole=True)
        earlier = _earlier_rows(previous)
        maker = RowMaker(number, "m1", Policy(decider, taxonomy), Corrections(fixes, taxonomy))
        removed = [
            {"id": id_, "changed_in": number if "digest" in row else row["changed_in"]}
            for id_, row in earlier.items()
            if id_ not in papers
        ]
        contents = {"removed": pa.RecordBatch.from_pylist(removed, SCHEMAS["removed"])}
        if papers:
            contents["rows"] = _rows(papers, earlier, kept, familiar or {}, maker)
        tables = {table: [] for table in TABLES}
        for table, rows in contents.items():
            with TableWriter(destination, table) as writer:
                writer.add(rows)
            tables[table] = [file.entry for file in writer.written]
        save_taxonomy(destination.folder, taxonomy)
        names = {name: name for values in kept.values() for name in values}
        fields = {"tables": tables, "scans": [], "snapshot": None, "decisions": None, "model_source": None}
        publish(index, number, fields | {"kept": names, "papers": len(papers)}, keep)


def _earlier_rows(previous):
    tables = ("rows", "removed") if previous else ()
    return {row["id"]: row for t in tables for batch in previous.batches(t) for row in batch.to_pylist()}


def _rows(papers, earlier, kept, familiar, maker):
    taxonomy = maker.policy.taxonomy
    given = np.array([[own.get(topic, 0) for topic in taxonomy.ids] for own in papers.values()], np.float32)
    scores = maker.policy.model.prune_dense(given, np.ones(len(papers), bool), taxonomy.is_leaf)
    entries = []
    for id_ in papers:
        values = [(name, str(value)) for name, value in kept.get(id_, {}).items() if value is not None]
        state = {name: earlier.get(id_, {}).get(name) for name in ("digest", "changed_in")}
        hashes = {"text_hash": 0, "kept_hash": zlib.crc32(repr(values).encode()) if values else 0}
        entries.append({"id": id_, "familiar": familiar.get(id_), "kept": values} | state | hashes)
    stored = pa.RecordBatch.from_pylist(entries, STORED)
    return maker.rows(with_columns(stored, {"candidates": unpack(pack(scores), taxonomy)}), scores)
