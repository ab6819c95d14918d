"""Row-wise Adagrad, compiled for CPUs and in torch for GPUs, against its formula."""

import numpy as np
import pytest
import torch
from scipy import sparse

from hmltc.models.adagrad import AdagradTable


@pytest.mark.parametrize("update", [AdagradTable.update_compiled, AdagradTable.update_with_torch])
def test_a_step_follows_the_formula(update):
    rng = np.random.default_rng(0)
    vectors = sparse.random_array((6, 30), density=0.15, format="csr", dtype=np.float32, random_state=rng)
    weights = rng.normal(size=(30, 37)).astype(np.float32)
    gradient = rng.normal(size=(6, 37)).astype(np.float32)
    table = AdagradTable(torch.tensor(weights), torch.full((30,), 0.5))
    update(table, vectors, torch.tensor(gradient), 0.1)

    by_row = vectors.toarray().T @ gradient
    squares = 0.5 + (by_row**2).mean(axis=1)
    np.testing.assert_allclose(table.squares, squares, rtol=1e-5)
    np.testing.assert_allclose(table.weights, weights - 0.1 * by_row / np.sqrt(squares)[:, None], atol=1e-5)
