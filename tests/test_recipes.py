"""The contract that every recipe keeps."""

import numpy as np
import pytest
from explanations import check_explanations

import hmltc
from hmltc.classifier.explaining import concept_contrasts
from hmltc.classifier.inputs import as_papers
from hmltc.papers import Papers
from hmltc.storage import Location

RECIPES = {
    "fast": {},
    "fast-concepts": {},
    "hiercon": {},
    "scihtc": {"encoder": "bilstm", "strategy": "flat", "min_papers": 5, "epochs": 1},
    "svm": {},
    "unec": {},
    "weak": {},
}


def check_contract(folder, sample_rows):
    classifier = hmltc.load(folder)
    taxonomy = classifier.taxonomy
    odd = [{"id": "unknown words", "title": "zzzz qqqq"}, {"id": "marks", "abstract": "$$ + $$"}]
    odd += [{"id": "keywords", "keywords": ["black hole"]}, {"id": "long", "abstract": "graph " * 3000}]
    papers = Papers.from_dicts([*sample_rows[:20], *odd])
    scores = classifier.scorer.score(papers)
    assert (scores.shape, scores.dtype) == ((len(papers), len(taxonomy)), np.float32)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert classifier.scorer.score(Papers.concat([])).shape == (0, len(taxonomy))
    alone = np.concatenate([classifier.scorer.score(paper) for paper in papers.batches(1)])
    np.testing.assert_allclose(alone, scores, atol=1e-4)
    for row in classifier.predict(papers).to_pylist():
        given = {topic["id"]: topic["score"] for topic in row["topics"]}
        assert all(given[parent] >= score for id_, score in given.items() for parent in taxonomy[id_].parents)
        ranked = np.array([taxonomy.column[id_] for id_ in row["ranking"]], dtype=int)
        assert len(ranked) or not row["id"].startswith("sample")
        assert taxonomy.lineage.toarray()[np.ix_(ranked, ranked)].sum() == len(ranked)
    check_explanations(classifier, sample_rows)
    return classifier, papers, scores


@pytest.mark.parametrize("recipe", RECIPES)
def test_contract(recipe, corpus, mined, sample_rows, tmp_path, cli):
    hmltc.train(
        corpus, out=tmp_path / "m", recipe=recipe, settings=RECIPES[recipe], concepts=mined, local=True
    )
    classifier, papers, scores = check_contract(tmp_path / "m", sample_rows)
    classifier.scorer.save(Location.of(tmp_path / "again"))
    np.testing.assert_array_equal(
        classifier.scorer.load(Location.of(tmp_path / "again")).score(papers), scores
    )
    if recipe == "hiercon":
        check_concept_views(classifier, tmp_path / "m", cli)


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
