"""HierCon's baselines: UNEC and the top-down SVM."""

import numpy as np
import pytest
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.models.svm import SvmRecipe
from hmltc.models.unec import link_concepts, page_ranks


def test_concepts_link_to_their_nearest_within_the_min_cosine():
    angles = np.radians([0, 10, 30, 180])
    embeddings = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    cos10 = 0.98481
    cos20 = 0.93969
    cos30 = 0.86603
    nearest = [[0, cos10, 0, 0], [cos10, 0, 0, 0], [0, cos20, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(link_concepts(embeddings, 1, 0.6).toarray(), nearest, atol=1e-4)
    np.testing.assert_allclose(
        link_concepts(embeddings, 9, 0.6).toarray()[0], [0, cos10, cos30, 0], atol=1e-4
    )
    assert link_concepts(embeddings, 9, 0.9).toarray()[0, 2] == 0


def test_page_ranks_solve_the_equation_of_the_walk():
    links = np.array([[0, 3, 1, 0], [1, 0, 0, 1], [0, 2, 0, 0], [0, 0, 0, 0]], dtype=np.float32)
    seeds = np.array([[0.5, 0, 0.5, 0], [0, 0, 0, 1], [0, 0, 0, 0]], dtype=np.float32)
    ranks = page_ranks(sparse.csr_array(links), seeds, 0.85)
    walk = np.array([[0, 0.75, 0.25, 0], [0.5, 0, 0, 0.5], [0, 1, 0, 0], seeds[0]])
    np.testing.assert_allclose(
        ranks[0], np.linalg.solve(np.eye(4) - 0.85 * walk.T, 0.15 * seeds[0]), atol=1e-3
    )
    np.testing.assert_array_equal(ranks[1:], seeds[1:])


@pytest.fixture(scope="module")
def svm():
    parents = {"life": (), "sky": (), "bees": ("life",), "oaks": ("life",), "moss": ("life",)}
    parents |= {"stars": ("sky",), "birds": ("life", "sky")}
    taxonomy = Taxonomy(Topic(id_, id_, above) for id_, above in parents.items())
    texts = {"bees": "living hive honey", "oaks": "living acorn bark", "life": "living general survey"}
    texts |= {"stars": "telescope nova", "birds": "wing feather"}
    examples = Papers.from_dicts({"id": id_, "title": text, "labels": [id_]} for id_, text in texts.items())
    scorer = SvmRecipe().learn(taxonomy, examples)
    return lambda text: dict(
        zip(taxonomy.ids, scorer.score(Papers.from_dicts([{"title": text}]))[0], strict=True)
    )


def test_svm_shares_a_paper_out_from_the_top(svm):
    scores = svm("honey in a living hive")
    assert scores["life"] + scores["sky"] == pytest.approx(1)
    assert scores["life"] > scores["bees"] > 0.5 > scores["oaks"] > scores["moss"] == 0


def test_svm_lets_a_paper_stop_at_an_inner_topic(svm):
    scores = svm("a general survey of living things")
    assert scores["life"] - scores["bees"] - scores["oaks"] - scores["birds"] > 0.5


def test_svm_adds_up_the_paths_to_a_topic_with_two_parents(svm):
    scores = svm("wing feather")
    assert scores["birds"] > max(scores["life"], scores["sky"])


def test_svm_gives_nothing_for_unknown_words(svm):
    assert not any(svm("zzzz").values())
