"""The hash table from keys to positions."""

import pickle

import numpy as np

from hmltc.features.key_index import BUCKET_KEYS, KeyIndex, buckets_of


def test_a_key_gives_its_first_position_and_any_other_minus_one():
    table = pickle.loads(pickle.dumps(KeyIndex(np.array([7, -3, 0, 7, 2**62]))))
    assert table.find(np.array([2**62, 7, 8, 0, -3])).tolist() == [4, 0, -1, 2, 1]
    assert KeyIndex(np.zeros(0, np.int64)).find(np.array([0, 1])).tolist() == [-1, -1]


def test_keys_from_the_low_end_of_the_range_do_not_crowd():
    """A vocabulary that is cut among equally frequent terms has such keys."""
    keys = np.sort(np.random.default_rng(0).integers(0, 2**64, 30_000, np.uint64))[:3000]
    is_full = buckets_of(keys, keys | np.uint64(1))[:, 2 * BUCKET_KEYS - 1] > 0
    assert is_full.mean() < 0.15
