from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.drift.lexicon import Lexicon, WordCounts
from hmltc.web.discovery.sample import IndexSample
from hmltc.web.discovery.themes import find_themes

FIELDS = {
    "graphs": "graph vertex clique matching tree cycle minor colouring",
    "stars": "star galaxy quasar telescope nebula pulsar comet planet",
    "cells": "cell protein enzyme genome membrane ribosome receptor peptide",
    "robots": "robot gripper actuator manipulator drone wheel servo odometer",
    "markets": "market auction bidder price portfolio dividend bond tariff",
}
KNOWN = {"graphs": 150, "stars": 150, "cells": 150}
TAXONOMY = Taxonomy(
    [Topic("graphs", "Graphs"), Topic("stars", "Stars"), Topic("x", "UAV", other_names=("Drones",))]
)


def papers_on(counts, seed=0):
    rng = np.random.default_rng(seed)
    rows = []
    for field, count in counts.items():
        for number in range(count):
            words = rng.choice(FIELDS[field].split(), 4, replace=False)
            abstract = " ".join(f"The {word} is here." for word in words)
            rows.append({"id": f"{field}-{number}", "abstract": abstract})
    return Papers.from_dicts(rows)


def sample_of(counts, doubted=()):
    papers = papers_on(counts, seed=1)
    fields = [id_.partition("-")[0] for id_ in papers.ids.to_pylist()]
    confidence = np.float32([0.3 if field in doubted else 0.8 for field in fields])
    places = pa.array(["stars" if field == "stars" else "graphs" for field in fields])
    return IndexSample(papers, confidence, places, len(papers))


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon.of(WordCounts.of([papers_on(KNOWN)]), [])


@pytest.mark.parametrize("sign", ["new words", "low confidence"])
def test_either_sign_gives_each_missing_field_as_a_theme(sign, lexicon):
    counts = KNOWN | {"robots": 60, "markets": 40}
    if sign == "new words":
        themes = find_themes(sample_of(counts), TAXONOMY, lexicon, 10)
    else:
        themes = find_themes(sample_of(counts, doubted=("robots", "markets")), TAXONOMY, None, 10)
    assert [theme["papers"] for theme in themes] == [60, 40]
    for theme, field in zip(themes, ("robots", "markets"), strict=True):
        assert {concept["name"] for concept in theme["concepts"]} == set(FIELDS[field].split())
        assert all(paper["id"].startswith(field) for paper in theme["examples"])
        assert theme["nearest_topics"] == [{"id": "graphs", "name": "Graphs", "share": 1}]
        assert (theme["novelty"] is None) == (sign == "low confidence")
    assert [theme["named_topics"] for theme in themes] == [[{"id": "x", "name": "UAV"}], []]


def test_counts_are_scaled_up_from_the_sample(lexicon):
    sample = replace(sample_of(KNOWN | {"robots": 50}), population=5000)
    (theme,) = find_themes(sample, TAXONOMY, lexicon, 10)
    assert (theme["papers"], theme["share"]) == (500, 0.1)
    assert sum(concept["papers"] for concept in theme["concepts"]) == 4 * 500


@pytest.mark.parametrize("counts", [KNOWN, {"robots": 1}, {"robots": 4}])
def test_a_collection_that_the_model_knows_or_that_is_tiny_has_no_themes(counts, lexicon):
    assert find_themes(sample_of(counts), TAXONOMY, lexicon, 10) == []
