"""The contract that every recipe keeps."""

from unittest import mock

import numpy as np
import pytest
from support.contract import check_contract

import hmltc
from hmltc.core.storage import Location
from hmltc.models.base import SparseScorer, is_slow
from hmltc.models.catalogue import RECIPES, SCORERS, make_recipe, scorer_class
from hmltc.models.classifier.inputs import as_papers
from hmltc.models.costs import CorpusSize
from hmltc.scoring.explanations.concept_tables import ConceptScorer, concept_contrasts

# `ensemble` and `student` need other models, and keep the contract in tests/models/classifier.
STANDALONE = [name for name in RECIPES if name not in ("ensemble", "student")]
# Only for the recipes whose defaults do not suit the sample.
SETTINGS = {
    "encoder": {"pretrained": "google/bert_uncased_L-2_H-128_A-2", "width": 64},
    "scihtc": {"encoder": "bilstm", "strategy": "flat", "min_papers": 5, "epochs": 1},
    "wide": {"width": 32, "epochs": 10},
}


@pytest.mark.parametrize("name", STANDALONE)
def test_contract(name, corpus, mined, sample_rows, tmp_path, cli):
    settings = SETTINGS.get(name, {})
    # Concepts are given only where the recipe declares its need, and mining them otherwise would be noticed.
    concepts = mined if make_recipe(name, settings).needs_concepts else None
    with mock.patch(
        "hmltc.commands.concepts.mine_concepts", side_effect=AssertionError("needs_concepts is false")
    ):
        hmltc.train(corpus, out=tmp_path / "m", recipe=name, settings=settings, concepts=concepts, local=True)
    classifier, papers, _ = check_contract(tmp_path / "m", sample_rows)

    classifier.scorer.save(Location.of(tmp_path / "again"))
    reloaded = classifier.scorer.load(Location.of(tmp_path / "again"))
    np.testing.assert_array_equal(dense_scores(reloaded, papers), dense_scores(classifier.scorer, papers))
    if isinstance(classifier.scorer, ConceptScorer):
        check_concept_views(classifier, tmp_path / "m", cli)


@pytest.mark.parametrize("name", STANDALONE)
def test_every_recipe_expects_more_work_on_a_larger_corpus(name):
    def size(papers, topics):
        return CorpusSize(
            papers=papers,
            labelled=papers,
            words_per_paper=150,
            leaves=topics,
            levels=np.ones(topics),
            papers_per_topic=np.full(topics, papers // topics),
            branches_per_paper=topics,
        )

    recipe = make_recipe(name, SETTINGS.get(name, {}))
    small = recipe.estimate(size(200, 10))
    large = recipe.estimate(size(1_000_000, 10_000))
    assert 0 < small.seconds < 600
    assert 0 < small.memory < 4e9
    assert large.seconds > 10 * small.seconds
    assert large.memory >= small.memory


def test_a_scorer_is_slow_unless_it_says_otherwise():
    class Undeclared:
        pass

    assert is_slow(Undeclared)
    slow = {kind for kind in SCORERS if is_slow(scorer_class(kind))}
    assert slow == {"encoder", "ensemble", "scihtc", "wide-pretrained"}


def dense_scores(scorer, papers):
    return scorer.candidates(papers).toarray() if isinstance(scorer, SparseScorer) else scorer.score(papers)


def check_concept_views(classifier, folder, cli):
    text = "Black hole mergers emit gravitational waves"
    result = cli("suggest", folder, text, "--explain", "--json").json
    matrix = result["concept_matrix"]
    assert matrix["topics"] == result["ranking"] and np.argmax(matrix["weights"][0]) == 0
    assert all(concept in text for concept in matrix["concepts"])
    assert f"{matrix['weights'][0][0]:.3f}" in cli("suggest", folder, text, "--explain").out
    contrasts = concept_contrasts(classifier, 8)
    telling, empty = ([entry["concept"] for entry in entries] for entries in contrasts.values())
    assert len({*telling, *empty}) == 16
    best = [
        classifier.scorer.score(as_papers(texts))[:, classifier.taxonomy.is_leaf]
        for texts in (telling, empty)
    ]
    assert best[0].max(axis=1).mean() > 1.5 * best[1].max(axis=1).mean()
