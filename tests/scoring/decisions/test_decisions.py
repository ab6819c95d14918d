import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.scores import all_scores

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.decisions import Decider, pack, read_candidates, to_rows, unpack

TAXONOMY = Taxonomy(
    [
        Topic(id_, id_.upper(), tuple(filter(None, [id_[:-1]])))
        for id_ in ("a", "b", "a1", "a2", "b1", "b2", "b3", "b4")
    ]
)
IS_PLACE = np.array([id_ != "b" for id_ in TAXONOMY.ids])
DECIDER = Decider(TAXONOMY, np.array([0.9, 0.5, 0.3, 0.5, 0.5, 0.5, 0.5, 0.02], dtype=np.float32))


def scores_of(values):
    return DECIDER.prune_dense(np.float32(values), np.ones(len(values), dtype=bool), IS_PLACE)


def rows_of(scores):
    ids = pa.array(["x"] * len(scores))
    return to_rows(ids, DECIDER.decide(scores), TAXONOMY, "m").to_pylist()


def test_a_child_brings_its_parent_and_outranks_it():
    (row,) = rows_of(scores_of([[0.2, 0.3, 0.4, 0.1, 0.3, 0.2, 0.05, 0.0]]))
    assert row["topics"] == [{"id": "a", "name": "A", "score": 0.4}, {"id": "a1", "name": "A1", "score": 0.4}]
    assert row["ranking"] == ["a1", "b1", "b2", "a2", "b3"]


def test_an_inner_topic_ranks_when_no_child_accounts_for_it():
    (row,) = rows_of(scores_of([[0.8, 0.4, 0.1, 0.1, 0.4, 0.3, 0.2, 0.01]]))
    assert (row["status"], row["ranking"]) == ("no_topic", ["a", "b1", "b2", "b3", "b4"])


@given(arrays(np.float32, (5, 8), elements=st.floats(0, 1, width=32)))
def test_kept_candidates_give_the_same_rows(values):
    scores = all_scores(values**4, TAXONOMY, IS_PLACE)
    stored = unpack(pack(scores_of(values**4)), TAXONOMY)
    assert rows_of(read_candidates(stored, TAXONOMY)) == rows_of(scores)


def test_a_wide_taxonomy_keeps_a_bounded_number_of_candidates():
    wide = Taxonomy(Topic(str(n), "T") for n in range(1000))
    topics = np.linspace(0.1, 0.4, 1000, dtype=np.float32)[None]
    packed = pack(Decider(wide, np.full(1000, 0.5)).prune_dense(topics, np.array([True]), wide.is_leaf))
    assert len(unpack(packed, wide)[0]) == 100
