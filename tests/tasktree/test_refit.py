from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastpath import TaskTreeClassifier, TaskTreeRegressor
from validation import verify
from validation.catalogue import TaskTree

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("classes", [False, True])
def test_agrees_with_the_oracle(three_groups, classes, fit_intercept):
    data = three_groups(own=0.5, classes=classes, sizes=(40, 80))
    X = data.X * np.geomspace(0.1, 10, 8) + 1
    weights = np.random.default_rng(0).integers(0, 3, len(X))
    model = TaskTreeClassifier(class_weight="balanced") if classes else TaskTreeRegressor()
    model.set_params(fit_intercept=fit_intercept, cv=2).fit(X, data.y, data.tasks, weights)
    assert model.n_levels_ > 1
    report = verify(model, X, data.y, tasks=data.tasks, sample_weight=weights)
    assert report.ok, report


@pytest.mark.parametrize("classes", [False, True])
def test_intercepts_alone_agree_with_the_oracle(three_groups, classes):
    X, y, tasks = three_groups(classes=classes).rows
    model = (TaskTreeClassifier if classes else TaskTreeRegressor)().fit(X[:, :0], y, tasks)
    assert (report := verify(model, X[:, :0], y, tasks)).ok, report


def test_nearly_separated_classes_do_not_inflate_the_prior():
    recipe = TaskTree(seed=962336, n_tasks=8, n_features=4, rows=(3, 3), design="collinear")
    recipe = replace(recipe, loss="labels", fit_intercept=False, shared=True, weighted=True)
    recipe = replace(recipe, x_scale=1e-8, units="powers", common=True, gaps=True)
    assert recipe.build().check().ok


def test_large_counts_on_powers_of_the_year_are_certified():
    recipe = TaskTree(seed=40992, n_tasks=3, n_features=4, rows=(10, 16), design="gaussian")
    recipe = replace(recipe, loss="poisson", shared=False, weighted=False, counts=3000.0)
    recipe = replace(recipe, y_scale=1e-8, units="powers", exposure=True, common=True, gaps=True)
    assert recipe.build().check().ok


def test_an_early_stop_warns_and_its_gap_bounds_the_error(three_groups):
    data = three_groups(classes=True)
    exact = TaskTreeClassifier(cv=None, tol=1e-12).fit(*data.rows)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        early = TaskTreeClassifier(cv=None, tol=1e-12, max_iter=1).fit(*data.rows)
    assert early.dual_gap_ > 1e6 * exact.dual_gap_
    report = verify(early, *data.rows)
    assert 0 < report.objective - report.oracle_objective <= early.dual_gap_


@settings(max_examples=4)
@given(seed=seeds, x_power=st.integers(-8, 8), y_power=st.integers(-8, 8))
def test_units_and_task_names_do_not_matter(three_groups, seed, x_power, y_power):
    data = three_groups(seed=seed)
    model = TaskTreeRegressor(cv=None).fit(*data.rows)
    assert model.n_levels_ > 1
    X, y = (data.X + 5) * 10.0**x_power, (data.y - 100) * 10.0**y_power
    other = TaskTreeRegressor(cv=None).fit(X, y, -data.tasks)
    assert_allclose(other.coef_[::-1] * 10.0 ** (x_power - y_power), model.coef_, atol=1e-3)


@settings(max_examples=4)
@given(seed=seeds, classes=st.booleans())
def test_weights_equal_repeated_rows(three_groups, seed, classes):
    data = three_groups(seed=seed, classes=classes)
    counts = np.random.default_rng(seed).integers(0, 3, len(data.y))
    estimator = TaskTreeClassifier if classes else TaskTreeRegressor
    weighted = estimator(cv=None).fit(*data.rows, counts)
    repeated = estimator(cv=None).fit(*(np.repeat(part, counts, axis=0) for part in data.rows))
    assert weighted.n_levels_ > 1
    assert_array_equal(weighted.groups_, repeated.groups_)
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)


def test_weights_that_sum_to_one_are_not_one_row(three_groups):
    data = three_groups()
    shares = np.full(len(data.y), 1 / len(data.y))
    model = TaskTreeRegressor(cv=None)
    assert_allclose(model.fit(*data.rows, shares).coef_, model.fit(*data.rows).coef_, atol=1e-8)


def test_a_shared_x_equals_its_copies(three_groups):
    data = three_groups()
    X = data.X[:30]
    y = X @ data.coef.T + np.random.default_rng(0).standard_normal((30, 12))
    shared = TaskTreeRegressor(cv=None).fit(X, y)
    tiled = TaskTreeRegressor(cv=None).fit(np.tile(X, (12, 1)), y.T.ravel(), np.arange(360) // 30)
    assert shared.n_levels_ > 1
    assert_allclose(shared.coef_, tiled.coef_, atol=1e-8)


AWKWARD = {
    "no noise": lambda X, y, tasks: (X, X[:, 0] * (tasks % 2), tasks),
    "no noise, repeated columns": lambda X, y, tasks: (
        np.c_[X, X],
        X[:, 0],
        np.arange(len(X)) // 3,
    ),
    "constant y": lambda X, y, tasks: (X, np.full_like(y, 0.1), tasks),
    "constant X": lambda X, y, tasks: (np.full_like(X, 0.1), y, tasks),
    "repeated columns": lambda X, y, tasks: (np.c_[X, X, np.ones(len(X)), tasks], y, tasks),
    "one feature": lambda X, y, tasks: (X[:, :1], y, tasks),
    "one task": lambda X, y, tasks: (X, y, 0 * tasks),
    "two tasks": lambda X, y, tasks: (X, y, tasks % 2),
    "one row a task": lambda X, y, tasks: (X[:20], y[:20], np.arange(20)),
    "a task of one row": lambda X, y, tasks: (X, y, np.r_[99, tasks[1:]]),
    "fewer rows than features": lambda X, y, tasks: (X[:6], y[:6], np.arange(6) % 3),
    "columns of unlike size": lambda X, y, tasks: (X * np.geomspace(1e-8, 1e8, 8), y, tasks),
}


@pytest.mark.filterwarnings("error", "ignore:.*there is no row to hold out")
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_are_solved_to_tolerance(three_groups, case, classes):
    X, y, tasks = AWKWARD[case](*three_groups().rows)
    if classes:
        y = (tasks == 0) if case == "constant y" else y > np.median(y)
    model = (TaskTreeClassifier if classes else TaskTreeRegressor)(cv=2).fit(X, y, tasks)
    assert model.dual_gap_ <= 1e-6 * model.objective_ + 1e-30
    assert np.isfinite(model.prior_factors_).all()
    if case in ("no noise", "constant y"):
        assert np.mean((model.predict(X, tasks) * 1.0 - y) ** 2) < (0.02 if classes else 1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_tiny_residuals_on_repeated_columns_reach_a_tight_tolerance(seed):
    X = np.random.default_rng(seed).standard_normal((360, 8))
    model = TaskTreeRegressor(cv=None, tol=1e-10).fit(np.c_[X, X], X[:, 0], np.arange(360) // 3)
    assert model.dual_gap_ <= 1e-10 * model.objective_
    assert_allclose(model.coef_[:, [0, 8]], 0.5, atol=1e-6)
