"""The contract that every recipe keeps, whether its scorer is dense or sparse."""

import numpy as np

import hmltc
from hmltc.data.papers import Papers
from hmltc.models.base import SparseScorer
from support.explanations import check_explanations

ODD_PAPERS = [
    {"id": "unknown words", "title": "zzzz qqqq"},
    {"id": "marks", "abstract": "$$ + $$"},
    {"id": "keywords", "keywords": ["black hole"]},
    {"id": "long", "abstract": "graph " * 3000},
]


def check_contract(folder, sample_rows):
    """Gives the classifier, the papers that it was tried on, and its scorer's scores for them as an array."""
    classifier = hmltc.load(folder)
    return classifier, *check_classifier(classifier, sample_rows)


def check_classifier(classifier, sample_rows):
    papers = Papers.from_dicts([*sample_rows[:20], *ODD_PAPERS])
    topics = len(classifier.taxonomy)
    scores = score_array(classifier.scorer, papers)
    assert (scores.shape, scores.dtype) == ((len(papers), topics), np.float32)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert score_array(classifier.scorer, Papers.concat([])).shape == (0, topics)
    alone = np.concatenate([score_array(classifier.scorer, paper) for paper in papers.batches(1)])
    np.testing.assert_allclose(alone, scores, atol=1e-4)
    longer = classifier.predict(papers, limit=20)["ranking"].to_pylist()
    for row, ranking in zip(classifier.predict(papers).to_pylist(), longer, strict=True):
        assert row["ranking"] == ranking[:5]
        assert ranking or not row["id"].startswith("sample")
        _check_row(row, classifier)
    check_explanations(classifier, sample_rows)
    return papers, scores


def score_array(scorer, papers):
    """What a scorer of either kind gives, as a dense array."""
    if not isinstance(scorer, SparseScorer):
        return scorer.score(papers)
    candidates = scorer.candidates(papers)
    for row in np.split(candidates.indices, candidates.indptr[1:-1]):
        assert (np.diff(row) > 0).all()
    return candidates.toarray()


def _check_row(row, classifier):
    assert (row["familiar"] is None) == (row["status"] == "no_text" or classifier.profile is None)
    taxonomy = classifier.taxonomy
    given = {topic["id"]: topic["score"] for topic in row["topics"]}
    assert all(given[parent] >= score for id_, score in given.items() for parent in taxonomy[id_].parents)
    parents = {parent for id_ in given for parent in taxonomy[id_].parents}
    most_specific = [id_ for id_ in given if id_ not in parents]
    if isinstance(classifier.scorer, SparseScorer):
        assert set(most_specific) <= set(row["direct"]) <= set(given)
        assert row["direct"][:5] == row["ranking"][: len(row["direct"])]
    else:
        assert sorted(row["direct"]) == sorted(most_specific)
        if classifier.estimates is None:
            assert row["direct"] == most_specific
        else:
            assert row["direct_scores"] == sorted(row["direct_scores"], reverse=True)
        ranked = np.array([taxonomy.column[id_] for id_ in row["ranking"]], dtype=int)
        assert taxonomy.lineage.toarray()[np.ix_(ranked, ranked)].sum() == len(ranked)
