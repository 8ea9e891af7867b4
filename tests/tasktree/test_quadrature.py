"""Large counts in tasks with about as many rows as features, far from where the fit starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

from fastpath import TaskTreeRegressor
from validation import verify

pytestmark = pytest.mark.filterwarnings("error")


def large_counts(n_rows, seed):
    """Without an intercept, only large slopes that cancel can predict these."""
    random, tasks = np.random.default_rng(seed), np.arange(8 * n_rows) // n_rows
    X = random.normal(size=(len(tasks), 4))
    return X, random.poisson(3000 * np.exp(X[:, 0])), tasks


@pytest.mark.parametrize("seed", range(3))
def test_as_many_counts_as_slopes_are_fitted_to_within_their_noise(seed):
    X, y, tasks = large_counts(4, seed)
    model = TaskTreeRegressor(loss="poisson", fit_intercept=False, cv=None).fit(X, y, tasks)
    # The log of a count has the variance 1 / count, which the prior hardly lessens.
    inverses = np.linalg.inv(X.reshape(8, 4, 4))
    coef = np.vecdot(inverses, np.log(y).reshape(8, 1, 4))
    errors = np.sqrt(np.vecdot(inverses**2, 1 / y.reshape(8, 1, 4)))
    assert_allclose((model.coef_ - coef) / errors, 0, atol=0.5)
    assert_allclose(model.coef_std_, errors, rtol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_counts_that_no_slopes_can_fit_are_put_down_to_overdispersion(seed):
    X, y, tasks = large_counts(6, seed)
    model = TaskTreeRegressor(loss="poisson", fit_intercept=False).fit(X, y, tasks)
    assert verify(model, X, y, tasks).ok
    deviance = mean_poisson_deviance(y, model.predict(X, tasks))
    assert deviance < mean_poisson_deviance(y, np.ones(len(y))) / 2
    assert deviance / 10 < model.noise_variance_ < 10 * deviance


def test_one_level_without_intercepts_is_a_poisson_regression():
    X, y, tasks = large_counts(6, 0)
    model = TaskTreeRegressor(1, loss="poisson", fit_intercept=False).fit(X, y, tasks)
    means = np.exp(X @ model.coef_[0])
    assert_allclose(np.linalg.solve(X.T * means @ X, X.T @ (y - means)), 0, atol=1e-4)
