import numpy as np
import pyarrow as pa
import pytest

from hmltc.data.papers import Papers
from hmltc.scoring.decisions import CANDIDATE
from hmltc.web.reviews.selection import most_worth_labelling, uncertainty


def test_uncertainty_is_one_less_the_margin_below_the_likely_topics():
    expected = [
        ([0.9, 0.05], 0.15),
        ([0.3, 0.4, 0.1], 0.9),
        ([0.4, 0.4], 1),
        ([0.95, 0.9, 0.1], 0.2),  # Two sure topics are no doubt.
        ([0.95, 0.55, 0.45], 0.9),
        ([0.7, -np.inf], 0.3),
        ([-np.inf], 0),
        ([], 0),
    ]
    lists = [[{"id": "t", "score": 1, "place": place} for place in places] for places, _ in expected]
    candidates = pa.array([[], *lists], pa.list_(CANDIDATE))[1:]
    assert uncertainty(candidates).tolist() == pytest.approx([value for _, value in expected], abs=1e-6)


def papers(*texts):
    return Papers.from_dicts({"id": str(n), "abstract": text} for n, text in enumerate(texts))


POOL = papers(
    "planar graph colouring", "planar graph colouring", "planar graph colouring", "whale song", "dark matter"
)
WEIGHTS = np.array([0.9, 0.9, 0.9, 0.5, 0.6], np.float32)


def test_a_paper_that_stands_for_many_comes_first_and_its_copies_last():
    order = most_worth_labelling(POOL, WEIGHTS, papers(), 10)
    assert order[0] in (0, 1, 2)
    assert order[1:3] == [4, 3]
    assert sorted(order) == [0, 1, 2, 3, 4]


def test_papers_like_one_that_is_labelled_already_are_not_chosen():
    assert most_worth_labelling(POOL, WEIGHTS, papers("planar graph colouring"), 2) == [4, 3]


def test_papers_without_a_word_are_still_ordered():
    assert sorted(most_worth_labelling(papers("?", "the"), WEIGHTS[:2], papers("!"), 5)) == [0, 1]
