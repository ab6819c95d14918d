"""Sums over a corpus, which must not depend on how tasks share it out."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from hmltc.core.tasks import InProcessTasks
from hmltc.engines.spark.runner import SparkRunner
from hmltc.models.counting import ENTRY_BYTES, KEY_BYTES, KeyedRows, count_keys


@pytest.fixture(params=["in process", pytest.param("on Spark", marks=pytest.mark.engine)])
def tasks(request):
    return SparkRunner(request.getfixturevalue("spark")) if request.param == "on Spark" else InProcessTasks()


def keyed(rows):
    keys, values = zip(*rows, strict=True)
    return KeyedRows(np.array(keys, np.uint64), sparse.csr_array(np.array(values, np.float32)))


def listed(found):
    return list(zip(found.keys.tolist(), found.rows.toarray().tolist(), strict=True))


def test_counts_are_whole_before_the_rare_keys_go(tasks):
    rng = np.random.default_rng(0)
    hashes = rng.integers(0, 2**64, 300, dtype=np.uint64)
    keys = hashes[rng.zipf(1.3, (5, 200)) % 300]
    parts = [[("words", own)] for own in keys]
    ranked = sorted(Counter(keys.ravel().tolist()).items(), key=lambda item: (-item[1], item[0]))
    for least, most in ((3, 1000), (1, 10)):
        counts = count_keys(tasks, parts, iter, 3, least, most)
        found = list(zip(*(column.tolist() for column in counts("words")), strict=True))
        assert found == [(key, count) for key, count in ranked if count >= least][:most]
        assert not len(counts("pairs").keys)


def test_rows_are_summed_by_key_and_keep_their_greatest_entries():
    rows = keyed([(7, [1, 0, 2]), (2, [0, 5, 0]), (7, [2, 1, 0])])
    assert listed(rows.summed(2)) == [(2, [0, 5, 0]), (7, [3, 0, 2])]
    assert listed(rows.summed(3, np.array([True, False, False]))) == [(7, [1, 0, 2])]
    assert listed(KeyedRows.from_table(rows.to_table(), 3)) == listed(rows)


def test_the_rarest_keys_go_when_room_is_short():
    rows = keyed([(1, [1, 1]), (2, [9, 0]), (3, [4, 2])])
    room = 2 * KEY_BYTES + 3 * ENTRY_BYTES + 1
    assert listed(rows.commonest(room)) == [(2, [9, 0]), (3, [4, 2])]


def test_rows_go_back_to_their_numbers():
    matrix = keyed([(2, [0, 3]), (0, [1, 0])]).by_number(4)
    assert matrix.toarray().tolist() == [[1, 0], [0, 0], [0, 3], [0, 0]]
    assert listed(KeyedRows.of(matrix)) == [(0, [1, 0]), (2, [0, 3])]
