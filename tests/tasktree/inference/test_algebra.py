import numpy as np
from numpy.testing import assert_allclose

from fastpath._tasktree.inference.algebra import cholesky


def test_a_pivot_that_is_mostly_rounding_spoils_no_later_one():
    rows = np.random.default_rng(0).normal(size=(200, 5, 7))
    rows[..., 1] = rows[..., 0] + 4e-7 * rows[..., 1]
    rows[..., 3] = 0.0
    grams = rows.mT @ rows
    cholesky(factors := grams.copy())
    assert_allclose(factors.mT @ factors, grams, atol=1e-10)
    assert not factors[:, 3].any()
