"""What an index stores of its decisions, in this format and in the one before."""

import shutil

import numpy as np
import pyarrow as pa
from scipy import sparse
from support.indexes import publish_night
from support.release import RELEASES
from support.scorers import MEDICINE

from hmltc.index.digests import RowDigests
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows
from hmltc.scoring.decisions import Decider, Scores


def rows_of(index, *columns):
    batches = read_rows(Version.current(index), ["id", *columns])
    return {row.pop("id"): row for row in pa.Table.from_batches(batches).to_pylist()}


def test_rows_of_the_first_format_get_their_most_specific_topics(tmp_path):
    index = shutil.copytree(RELEASES / "0.1.0/index", tmp_path / "index")
    taxonomy = Version.current(index).taxonomy
    rows = rows_of(index, "direct", "topics")
    assert len(rows) == 11 and any(row["direct"] for row in rows.values())
    for row in rows.values():
        ids = [topic["id"] for topic in row["topics"]]
        assert row["direct"] == [id_ for id_ in ids if not any(id_ in taxonomy[t].parents for t in ids)]
    assert rows_of(index, "direct") == {id_: {"direct": row["direct"]} for id_, row in rows.items()}


def test_a_cataloguers_labels_are_the_direct_topics(tmp_path):
    papers = {"a": {"logic": 0.6, "cs/ai": 0.9}, "b": {"logic": 0.6}, "c": {}}
    publish_night(tmp_path, papers, corrections={"b": ["cs/ai"], "c": ["cs/ai"]})
    publish_night(tmp_path, papers, corrections={"b": ["cs/ai", "cs"], "c": ["cs/ai"]})
    assert rows_of(tmp_path, "direct", "changed_in") == {
        "a": {"direct": ["cs/ai", "logic"], "changed_in": 1},
        "b": {"direct": ["cs", "cs/ai"], "changed_in": 2},
        "c": {"direct": ["cs/ai"], "changed_in": 1},
    }


def test_a_digest_shows_an_ancestor_becoming_direct():
    values = np.zeros((3, len(MEDICINE)), np.float32)
    values[:, MEDICINE.column["aged"]] = 0.9
    values[:, MEDICINE.column["adult"]] = [0.3, 0.4, 0.7]
    decider = Decider(MEDICINE, np.full(len(MEDICINE), 0.5, np.float32), own_labels=True)
    decisions = decider.decide(Scores.of_own_labels(sparse.csr_array(values), np.ones(3, dtype=bool)))
    digests = RowDigests(MEDICINE, "m", own_labels=True).of(decisions, np.zeros(3, dtype=bool))
    assert digests[0] == digests[1] != digests[2]
