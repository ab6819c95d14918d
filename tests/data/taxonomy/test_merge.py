import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.merge import merge_names, merged_like
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy, save_taxonomy


def coded(**names):
    """Topics whose ids give the tree: `ab` lies under `a`."""
    return Taxonomy(Topic(id_, name, (id_[:-1],) if id_[1:] else ()) for id_, name in names.items())


def ids_by_name(taxonomy):
    return {topic.name: topic.id for topic in taxonomy}


def test_topics_of_one_name_become_one():
    topics = [
        Topic("f", "Face"),
        Topic("s", "Senses"),
        Topic("http://x/2", "Eye", ("s",), "Sees.", ("Oculus",), ("E2",)),
        Topic("http://x/1", "Eye", ("f",), "Blinks."),
        Topic("r", "Retina", ("http://x/2",)),
    ]
    merged = merge_names(Taxonomy(topics, {"old": ["http://x/2"]}))
    eye = Topic("http://x/1", "Eye", ("f", "s"), "Blinks. Sees.", ("Oculus",), ("E2", "http://x/2"))
    assert merged.topics == (*topics[:2], eye, Topic("r", "Retina", (eye.id,)))
    assert merged.replaced == {"http://x/2": (eye.id,), "old": (eye.id,)}
    for label in ("eye", "http://x/2", "https://x/2", "2", "E2", "old", "Senses > Eye"):
        assert list(LabelResolver(merged).topics(label)) == [eye.id]


def test_a_cycle_loses_the_link_that_points_down():
    merged = merge_names(coded(a="Ethics", aa="Morals", b="Mind", ba="Morals", baa="Ethics", baaa="Ethics"))
    assert {topic.id: topic.parents for topic in merged} == {"a": (), "b": (), "aa": ("a", "b")}
    assert "'Ethics' under 'Morals': 1." in merged.problems[0]


def test_a_newer_file_keeps_the_ids(tmp_path):
    old = coded(a="Face", b="Senses", ab="Eye", bb="Eye", ac="Nose", bc="Nose", ad="Lip", bd="Lip", ae="Chin")
    save_taxonomy(Location.of(tmp_path), merge_names(old))
    earlier = open_taxonomy(Location.of(tmp_path))
    new = coded(a="Face", b="Senses", aa="Eye", ab="Eye", bc="Nose", bd="Lips", af="Chin", bf="Ear")
    assert ids_by_name(merged_like(earlier, new)) == {
        "Face": "a",
        "Senses": "b",
        "Eye": "ab",
        "Nose": "ac",
        "Lips": "ad",
        "Chin": "ae",
        "Ear": "bf",
    }
    assert merged_like(earlier, old).fingerprint == earlier.fingerprint
    assert merged_like(old, new) is new


@st.composite
def taxonomies(draw):
    names = draw(st.lists(st.sampled_from("ABCDE"), min_size=1, max_size=12))
    above = [draw(st.sets(st.integers(0, n - 1), max_size=2)) if n else () for n in range(len(names))]
    return Taxonomy(Topic(f"t{n}", name, tuple(f"t{p}" for p in above[n])) for n, name in enumerate(names))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(taxonomies())
def test_a_link_is_lost_only_to_a_cycle(taxonomy):
    merged = merge_names(taxonomy)
    resolver = LabelResolver(merged)
    ids = ids_by_name(merged)
    assert len(merged) == len({topic.name for topic in taxonomy})
    for topic in taxonomy:
        child = ids[topic.name]
        assert list(resolver.topics(topic.id)) == [child]
        for parent in (ids[taxonomy[id_].name] for id_ in topic.parents):
            assert (
                parent in merged[child].parents or merged.lineage[merged.column[parent], merged.column[child]]
            )
    assert merge_names(merged).fingerprint == merged.fingerprint


@pytest.mark.parametrize("file", ["mesh-2020.tsv.gz", "acm-ccs-2012.xml.gz"])
def test_published_schemes(shared, file):
    taxonomy = Taxonomy.load(shared / "data/taxonomies" / file)
    names = taxonomy.name_array.unique().to_pylist()
    assert sorted(merge_names(taxonomy).name_array.to_pylist()) == sorted(names)
