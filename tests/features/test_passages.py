"""Cutting long texts into passages."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hmltc.features.passages import split_passages


@given(st.lists(st.text("ab .。語", max_size=200), max_size=4), st.integers(8, 60))
def test_the_passages_of_a_text_add_up_to_it(texts, size):
    found = split_passages(pa.array(texts, pa.string()), size, most=1000)
    joined = [""] * len(texts)
    for row, start, end, passage in zip(*found[:3], found.texts.to_pylist(), strict=True):
        assert passage and texts[row][start:end] == passage
        joined[row] += passage
    assert joined == texts


def test_a_passage_ends_with_a_sentence():
    text = "The tide comes in twice a day. It goes out as often, too."
    assert split_passages(pa.array([text]), 28).texts.to_pylist() == [text[:31], text[31:]]


def test_a_very_long_text_is_sampled_from_its_start_to_its_end():
    found = split_passages(pa.array(["word " * 100_000]), 1000, most=5)
    assert len(found.row) == 5
    assert (found.start[0], found.end[-1]) == (0, 500_000)
