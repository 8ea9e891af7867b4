"""Problem (3) reduces to known cases, and has one level."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from formulations import metag

RANDOM = np.random.default_rng(0)
TASKS = RANDOM.permutation(np.repeat(np.arange(4), [10, 15, 20, 25]))
X = RANDOM.standard_normal((70, 3)) + 1
Y = np.vecdot(X, RANDOM.standard_normal((4, 3))[TASKS]) + RANDOM.standard_normal(70)


def test_the_objective_is_the_printed_one():
    solution = metag(X, Y, TASKS, 0.02, level_ratio=2.0, fit_intercept=False).solve()
    W = solution["components"].sum(axis=0)
    loss = np.mean([np.mean((Y - X @ W[i])[i == TASKS] ** 2) for i in range(4)])
    penalty = sum(0.02 / 2**h * pdist(W_h).sum() for h, W_h in enumerate(solution["components"]))
    assert penalty > 0.01
    assert_allclose(solution.objective, loss + penalty, rtol=1e-12)
    assert_allclose(solution["coef"], W)


@pytest.mark.parametrize("alpha", [0.003, 0.03, 0.1])
def test_all_variation_goes_to_the_last_level(alpha):
    three = metag(X, Y, TASKS, alpha, n_levels=3).solve()
    one = metag(X, Y, TASKS, alpha / 1.2**2, n_levels=1).solve()
    omega = [pdist(W_h).sum() for W_h in three["components"]]
    assert omega[2] > 1
    assert max(omega[:2]) < 1e-6
    assert_allclose(three.objective, one.objective, rtol=1e-8)


def test_unlinked_tasks_are_fitted_alone():
    weights = np.arange(70) % 3
    solution = metag(X, Y, TASKS, 1.0, task_graph=np.eye(4), l2=0.4, sample_weight=weights).solve()
    for i in range(4):
        own = i == TASKS
        ridge = Ridge(0.2 * weights[own].sum()).fit(X[own], Y[own], weights[own])
        assert_allclose(solution["coef"][i], ridge.coef_, atol=1e-7)
        assert_allclose(solution["intercept"][i], ridge.intercept_, atol=1e-7)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_large_alpha_pools_the_tasks_with_equal_weight(loss):
    y = Y if loss == "squared" else Y > 0
    peer = LinearRegression() if loss == "squared" else LogisticRegression(C=np.inf, tol=1e-10)
    peer.set_params(fit_intercept=False).fit(X, y, 1 / np.bincount(TASKS)[TASKS])
    solution = metag(X, y, TASKS, 10.0, loss=loss, fit_intercept=False).solve()
    assert_allclose(solution["coef"], np.tile(peer.coef_, (4, 1)), atol=1e-4)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-4, 1e-4), (1e-8, 1e8), (1e8, 1.0)])
def test_answers_scale_with_the_data(x_scale, y_scale):
    plain = metag(X, Y, TASKS, 0.03).solve()
    scaled = metag(x_scale * X, y_scale * Y, TASKS, 0.03 * x_scale * y_scale).solve()
    assert_allclose(scaled.objective / y_scale**2, plain.objective, rtol=1e-9)
    assert_allclose(scaled["coef"] * x_scale / y_scale, plain["coef"], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1.0}, "alpha must not be negative"),
        ({"y": Y[1:]}, "y has shape"),
        ({"X": X * np.nan}, "X contains NaN"),
        ({"loss": "logistic"}, "0 or 1"),
        ({"task_graph": np.triu(np.ones((4, 4)))}, "symmetric"),
        ({"sample_weight": TASKS}, "zero in every row of a task"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        metag(**{"X": X, "y": Y, "tasks": TASKS, "alpha": 0.1} | options)


def test_the_oracle_does_not_import_fastpath():
    code = "import sys, formulations; sys.exit('fastpath' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_huge_alpha_is_as_accurate_as_a_large_one():
    large, huge = (metag(X, Y > 0, TASKS, alpha, loss="logistic").solve() for alpha in (1, 1e12))
    assert_allclose(huge.objective, large.objective, rtol=1e-8)


def test_a_task_with_one_class_costs_nothing():
    y, others = (Y > 0) | (TASKS == 0), TASKS > 0
    solution = metag(X, y, TASKS, 0.0, loss="logistic", l2=0.1).solve()
    rest = metag(X[others], y[others], TASKS[others], 0.0, loss="logistic", l2=0.1).solve()
    assert solution["intercept"][0] == np.inf
    assert_allclose(4 * solution.objective, 3 * rest.objective, rtol=1e-8)
