"""Which papers each worker of a fit sees at each step."""

import numpy as np
import pytest
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.models.minibatches import MOST_ENTRIES_HELD, Minibatches, Shard, rows_with_dropout
from hmltc.models.plan import FitContext

SHARDS = 24
PAPERS = 8 * SHARDS
SIZES = {"held": 1, "streamed": MOST_ENTRIES_HELD // 6}


def drawn(entries, rank=0, workers=1, done=0.0):
    """The batches of two epochs, and how many shards were read at a time."""
    shards = [Shard(Location.of(f"/{number}"), 8, entries) for number in range(SHARDS)]
    held = []

    def read(own):
        held.append(len(own))
        papers = np.concatenate([8 * int(shard.file.name) + np.arange(8) for shard in own])
        return lambda rows, rng: (papers[rows].tolist(), rng.random())

    context = FitContext(Location.of("/"), rank=rank, workers=workers)
    batches = Minibatches(shards, read, 4, 2 * PAPERS // 4, 0, context)
    return [batch for _, batch in batches(done)], held


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("size", SIZES)
def test_the_workers_together_see_every_paper_once_an_epoch(size, workers):
    by_worker = [drawn(SIZES[size], rank, workers)[0] for rank in range(workers)]
    seen = [paper for step in zip(*by_worker, strict=True) for papers, _ in step for paper in papers]
    assert sorted(seen[:PAPERS]) == sorted(seen[PAPERS:]) == list(range(PAPERS))
    assert seen[:PAPERS] != seen[PAPERS:]


def test_a_small_corpus_is_read_once_and_a_large_one_a_few_shards_at_a_time():
    assert drawn(SIZES["held"])[1] == [SHARDS]
    assert set(drawn(SIZES["streamed"])[1]) == {2}


@pytest.mark.parametrize("size", SIZES)
def test_a_resumed_fit_goes_on_with_the_same_batches_and_random_numbers(size):
    whole, _ = drawn(SIZES[size])
    assert drawn(SIZES[size], done=0.75)[0] == whole[len(whole) * 3 // 4 :]


def test_dropout_keeps_its_share_of_the_rows_that_are_asked_for():
    dense = np.arange(1, 6001, dtype=np.float32).reshape(3, 2000)
    rng = np.random.default_rng(0)
    found = rows_with_dropout(sparse.csr_array(dense), np.array([2, 0]), 0.3, rng, np.array([2000, 1000]))
    is_kept = found.toarray() > 0
    np.testing.assert_array_equal(found.toarray(), dense[[2, 0]] * is_kept)
    assert is_kept.mean(axis=1) == pytest.approx([0.7, 0.35], abs=0.03)
    assert not is_kept[1, 1000:].any()
