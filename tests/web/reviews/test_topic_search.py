import numpy as np
import pytest

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.web.reviews.topic_search import TopicSearch

TAXONOMY = Taxonomy(
    [
        Topic("gnd:4064191-0", "Wärmeübertragung", other_names=("Heat transfer",)),
        Topic("graph", "Graph"),
        Topic("graphs", "Graph theory", other_ids=("05Cxx",)),
        Topic("graphene", "Graphene"),
        Topic("planar", "Planar graphs"),
        Topic("geo", "Geography"),
        Topic("c", "C"),
        Topic("cpp", "C++"),
        Topic("street", "Straße"),
        Topic("zh", "图论"),
        Topic("signs", "%"),
    ]
)
SEARCH = TopicSearch(TAXONOMY, uses=np.array([id_ == "graphs" for id_ in TAXONOMY.ids], int))


def found(query, limit=10):
    return [TAXONOMY.ids[match.column] for match in SEARCH.find(query, limit)]


def test_the_whole_name_comes_first_then_its_start_then_a_words_start_then_any_part():
    assert found("GRAPH") == ["graph", "graphs", "graphene", "planar", "geo"]
    assert found("GRAPH", limit=2) == ["graph", "graphs"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("wärmeüb", "gnd:4064191-0"),
        ("warmeub", "gnd:4064191-0"),
        ("Waermeuebertragung", "gnd:4064191-0"),
        ("wa\u0308rme", "gnd:4064191-0"),
        ("transfer heat", "gnd:4064191-0"),
        (" gnd:4064191-0 ", "gnd:4064191-0"),
        ("4064191", "gnd:4064191-0"),
        ("https://d-nb.info/gnd/4064191-0", "gnd:4064191-0"),
        ("05cxx", "graphs"),
        ("theo gra", "graphs"),
        ("c++", "cpp"),
        ("C", "c"),
        ("strasse", "street"),
        ("图", "zh"),
        ("%", "signs"),
    ],
)
def test_a_topic_is_found_as_people_type_it(query, first):
    assert found(query)[0] == first


@pytest.mark.parametrize("query", ["", "  ", ".*", "(", "\x00", "graph zebra"])
def test_what_names_no_topic_finds_none(query):
    assert found(query) == []


def test_a_match_says_which_synonym_it_was():
    assert [match.text for match in SEARCH.find("heat", 5)] == ["Heat transfer"]


def test_a_name_comes_before_the_synonym_of_a_commoner_topic():
    taxonomy = Taxonomy([Topic("drug", "Pirenzepine", other_names=("Ulcoprotect",)), Topic("ulcer", "Ulcer")])
    search = TopicSearch(taxonomy, uses=np.array([9, 0]))
    assert [match.text for match in search.find("ulc", 5)] == ["Ulcer", "Ulcoprotect"]
