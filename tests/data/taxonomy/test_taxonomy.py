import hashlib
import json
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.core.errors import InputError
from hmltc.data.taxonomy import Taxonomy, Topic

TOPICS = [
    Topic("a", "A"),
    Topic("b", "B"),
    Topic("a1", "A1", ("a",)),
    Topic("both", "Both", ("a1", "b")),
    Topic("b1", "B1", ("b",)),
]


def test_row_order_changes_nothing():
    forward, backward = Taxonomy(TOPICS), Taxonomy(TOPICS[::-1])
    assert forward.ids == backward.ids == ("a", "b", "a1", "b1", "both")
    assert forward.fingerprint == backward.fingerprint == Taxonomy.from_json(forward.to_json()).fingerprint
    assert Taxonomy([*TOPICS[:-1], Topic("b1", "Renamed", ("b",))]).fingerprint != forward.fingerprint


def test_several_parents_and_uneven_depth():
    taxonomy = Taxonomy(TOPICS)
    assert taxonomy.depth == 3
    assert taxonomy.levels.tolist() == [1, 1, 2, 2, 2]
    assert [topic.id for topic in taxonomy.path("both")] == ["b", "both"]
    closed = taxonomy.closed(taxonomy.matrix(pa.array([["both"], ["a1", "nonsense"], []])))
    assert closed.toarray().tolist() == [[1, 1, 1, 0, 1], [1, 0, 1, 0, 0], [0] * 5]


def test_parents_rise_to_their_best_descendant():
    scores = np.array([[0.1, 0.9, 0.2, 0.3, 0.7]])
    assert Taxonomy(TOPICS).raise_parents(scores).tolist() == [[0.7, 0.9, 0.7, 0.3, 0.7]]


def test_a_cycle_is_named():
    with pytest.raises(InputError, match=r"cycle: (x > y > x|y > x > y)"):
        Taxonomy([Topic("x", "X", ("y",)), Topic("y", "Y", ("x",))])


def test_too_many_levels():
    with pytest.raises(InputError, match="32 levels"):
        Taxonomy(Topic(str(n), "T", (str(n - 1),) if n else ()) for n in range(33))


def test_undefined_parents_give_one_warning():
    taxonomy = Taxonomy([Topic("x", "X", ("p", "q")), Topic("y", "Y", ("p",))])
    assert len(taxonomy.problems) == 1
    assert "2 parents" in taxonomy.problems[0]
    assert taxonomy["x"].parents == ()


def test_the_sample_loads(sample):
    taxonomy = Taxonomy.load(sample / "taxonomy.tsv")
    assert (len(taxonomy), taxonomy.depth) == (15, 3)
    assert taxonomy["bio.informatics"].parents == ("bio", "cs")


texts = st.text('ab é"\\\n\x7f漢😀', max_size=3)


@st.composite
def topic_lists(draw):
    ids = draw(st.lists(texts, min_size=1, max_size=8, unique=True))
    lists = st.lists(texts, max_size=3).map(tuple)
    topics = []
    for position, id_ in enumerate(ids):
        parents = draw(st.lists(st.sampled_from(ids[:position]), max_size=3)) if position else []
        topics.append(
            Topic(id_, draw(texts), tuple(parents), draw(texts), draw(lists), draw(lists), "", draw(texts))
        )
    return topics


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(topic_lists())
def test_the_arrays_agree_with_plain_python(topics):
    longest, shortest, above = {}, {}, {}
    for topic in topics:
        longest[topic.id] = 1 + max((longest[parent] for parent in topic.parents), default=0)
        shortest[topic.id] = 1 + min((shortest[parent] for parent in topic.parents), default=0)
        above[topic.id] = {topic.id}.union(*(above[parent] for parent in topic.parents))
    expected = [
        replace(
            topic,
            parents=tuple(sorted(set(topic.parents))),
            other_names=tuple(sorted(set(topic.other_names) - {topic.name})),
            other_ids=tuple(sorted(set(topic.other_ids) - {topic.id})),
        )
        for topic in sorted(topics, key=lambda topic: (longest[topic.id], topic.id))
    ]
    # A topic with no kind or heading has the JSON, and so the fingerprint, that it had before topics had those.
    objects = [
        {key: value for key, value in asdict(topic).items() if value or key not in ("kind", "heading")}
        for topic in expected
    ]
    text = json.dumps({"topics": objects, "replaced": {"é": []}})

    taxonomy = Taxonomy(topics, {"é": []})
    assert [taxonomy[topic.id] for topic in expected] == expected
    assert list(taxonomy) == expected
    assert taxonomy.fingerprint == hashlib.sha256(text.encode()).hexdigest()[:16]
    assert taxonomy.depth == max(longest.values())
    assert taxonomy.levels.tolist() == [shortest[id_] for id_ in taxonomy.ids]
    assert taxonomy.lineage.toarray().tolist() == [
        [b in above[a] for b in taxonomy.ids] for a in taxonomy.ids
    ]


def test_the_fingerprint_of_many_topics_is_that_of_their_json():
    taxonomy = Taxonomy(Topic(f"t{n}", "é", (f"t{n // 9}",) if n else ()) for n in range(50_010))
    assert taxonomy.fingerprint == hashlib.sha256(json.dumps(taxonomy.to_json()).encode()).hexdigest()[:16]


def test_columns_of_ids():
    assert Taxonomy(TOPICS).columns(pa.array(["b1", "x", None, "a", "b1"])).tolist() == [3, -1, -1, 0, 3]


def test_an_id_that_comes_twice():
    with pytest.raises(InputError, match="'b' is defined twice"):
        Taxonomy([*TOPICS, Topic("b", "Again")])
