"""The score to which `intercept_l2` draws the tasks."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastpath import Huber, MeTaGRegressor
from formulations.pooled import pooled_score
from validation.catalogue import MeTaG


def common_score(X, y, **options):
    """So much shrinkage leaves every task at that score."""
    model = MeTaGRegressor(1e3, intercept_l2=1e12, **options).fit(X, y, np.arange(len(y)) % 2)
    return model.coef_[0] @ X.mean(axis=0) + model.intercept_[0]


def test_on_a_flat_of_hubers_loss_it_is_the_middle():
    X, y = np.c_[[0.0, 0, 0, 1, 1]], np.array([-0.1, 0, 0.1, 3, 9])
    # The last two rows are fitted equally well by any score from 3.5 to 8.5.
    assert common_score(X, y, loss=Huber(0.5)) == pytest.approx(0.4 * 6)
    assert common_score(X[1:] * 0, y[1:], loss=Huber(0.5)) == pytest.approx(np.median(y[1:]))


@pytest.mark.parametrize("seed", range(12))
def test_hubers_is_the_oracles(seed):
    random, loss, l2 = np.random.default_rng(seed), Huber(0.05), 0.01 * (seed % 3 == 0)
    X = 1.0 * (random.random((12, 3)) < 0.3)
    y = X.sum(axis=1) + random.standard_normal(12)
    expected = pooled_score(X, y, loss, l2, None, None)
    assert common_score(X, y, loss=loss, l2=l2) == pytest.approx(expected, abs=1e-7)


def test_a_level_without_counts_leaves_no_best_fit():
    X, y = np.c_[[0.0, 0, 0, 0, 1, 1]], np.array([1, 2, 4, 5, 0, 0])
    with pytest.warns(ConvergenceWarning, match="common score"):
        assert common_score(X, y, loss="poisson") == pytest.approx(np.log(y.mean()))


def test_rows_that_are_nearly_certain_are_followed_to_the_optimum():
    shape = {"n_tasks": 3, "n_features": 2, "rows": (8, 8), "loss": "logistic", "exposure": True}
    columns = {"design": "binary", "units": "pair", "x_scale": 1e-8}
    recipe = MeTaG(seed=789702, counts=0.3, l2=1e-4, intercept_l2=1e-3, **shape, **columns)
    assert (report := recipe.build().check(evidence="bound")).ok, report


def test_a_slight_ridge_chooses_the_end_of_a_flat_unless_it_is_lost_in_rounding():
    X, y = np.c_[[0.0, 0, 0, 1, 1]], np.array([-0.1, 0, 0.1, 3, 9])
    assert common_score(X, y, loss=Huber(0.5), l2=1e-7) == pytest.approx(0.4 * 3.5)
    with pytest.warns(ConvergenceWarning, match="common score"):
        common_score(X, y, loss=Huber(0.5), l2=1e-13)
