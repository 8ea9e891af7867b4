"""How tasks vary, what kinds of data fit, and how sure the tree is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from fastpath import TaskTreeClassifier, TaskTreeRegressor
from validation import verify


def rows_of(coef, n_rows=40, noise=1.0, seed=0):
    random, tasks = np.random.default_rng(seed), np.repeat(np.arange(len(coef)), n_rows)
    X = random.normal(size=(len(tasks), coef.shape[1]))
    errors = np.broadcast_to(noise, len(coef))[tasks] * random.normal(size=len(X))
    return X, np.vecdot(X, coef[tasks]) + errors, tasks


def cloud(m=40, d=4, seed=1):
    random = np.random.default_rng(seed)
    return 1 + 0.5 * random.normal(size=(m, 1)) + 0.15 * random.normal(size=(m, d))


def task_covariance(model):
    return (model.prior_factors_[-1].T @ model.prior_factors_[-1])[1:, 1:]


def test_a_correlated_cloud_is_one_covariance_and_no_groups():
    model = TaskTreeRegressor().fit(*rows_of(coef := cloud()))
    assert model.groups_.max(axis=1).tolist() == [0, 39]
    assert_allclose(task_covariance(model), np.cov(coef.T), rtol=0.33)


def test_one_varying_slope_has_the_variance_to_itself():
    model = TaskTreeRegressor().fit(*rows_of(cloud() * [1, 0, 0, 0]))
    assert model.groups_.max(axis=1).tolist() == [0, 39]
    first, *others = np.diag(task_covariance(model))
    assert first > 15 * max(others)


def test_groups_side_by_side_in_a_long_cloud_are_found():
    sides = np.arange(40) % 2
    coef = 3 * cloud().mean(axis=1, keepdims=True) + np.outer(sides, [0.6, -0.6, 0, 0])
    model = TaskTreeRegressor(cv=None).fit(*rows_of(coef, 100))
    assert adjusted_rand_score(model.groups_[1], sides) == 1


def test_intervals_cover_quiet_noisy_and_unseen_tasks():
    coef, noise = cloud(120), np.tile([0.3, 3.0], 60)
    model = TaskTreeRegressor(unseen_tasks="common").fit(*rows_of(coef[:60], noise=noise[:60]))
    assert_allclose(np.median(model.noise_variances_.reshape(-1, 2), 0), [0.09, 9], rtol=0.25)
    X, y, tasks = rows_of(coef, 100, noise, seed=5)
    lower, upper = model.predict_interval(X, tasks).T
    means, std = model.predict(X, tasks, return_std=True)
    assert_allclose(means, (lower + upper) / 2)
    for part in (tasks < 60) & (tasks % 2 == 0), (tasks < 60) & (tasks % 2 == 1):
        assert 0.87 < np.mean(((lower < y) & (y < upper))[part]) < 0.93
        assert np.std(((y - means) / std)[part]) == pytest.approx(1, abs=0.08)
    assert 0.87 < np.mean(((lower < y) & (y < upper))[tasks >= 60]) < 0.93
    assert np.std((model.coef_ - coef[:60]) / model.coef_std_) == pytest.approx(1, abs=0.15)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, tasks, coverage=90)


def test_outlying_tasks_do_not_pull_the_typical_one():
    coef = cloud()
    coef[:3, 0] += 30
    model = TaskTreeRegressor(cv=None, unseen_tasks="common").fit(*rows_of(coef))
    assert_allclose(model.typical_coef_, coef[3:].mean(axis=0), atol=0.15)
    predicted = model.predict(np.eye(4)[[0, 0]], [99, 5])[0]
    assert predicted == pytest.approx(model.typical_coef_[0] + model.typical_intercept_)


def test_text_common_and_task_level_columns():
    X, y, tasks = rows_of(cloud(12, 2), noise=0.3)
    colour = np.array(["red", "blue", "green"])[np.arange(len(y)) % 3]
    frame = pd.DataFrame({"a": X[:, 0], "colour": colour, "b": X[:, 1], "size": tasks % 5.0})
    frame["shop"], y = [f"shop {task:02}" for task in tasks], y + 2 * (colour == "red")
    model = TaskTreeRegressor(task_column="shop", common_features=["colour"]).fit(frame, y)
    assert model.coef_names_.tolist() == ["a", "colour=green", "colour=red", "b", "size"]
    assert_array_equal(model.common_features_, [False, True, True, False, True])
    assert_array_equal(np.ptp(model.coef_, axis=0) == 0, model.common_features_)
    assert model.coef_[0, 2] == pytest.approx(2, abs=0.3)
    assert verify(model, frame, y).ok

    row = model.summary(0.5).loc["shop 03"]
    assert (row["b"], row["intercept"]) == (model.coef_[3, 3], model.intercept_[3])
    assert row["b upper"] - row["b"] == pytest.approx(0.6745 * model.coef_std_[3, 3], rel=0.02)
    with pytest.raises(ValueError, match="common_features names 'Colour'"):
        model.set_params(common_features=["Colour"]).fit(frame, y)


@pytest.mark.parametrize("shape", [np.inf, 2.0])
def test_counts_with_exposure(shape):
    random, coef = np.random.default_rng(0), 0.4 * cloud(20, 2)
    X, scores, tasks = rows_of(coef, 60, noise=0.0)
    offset = random.uniform(0, 4, len(X))
    means = np.exp(scores + offset)
    y = random.poisson(means if np.isinf(shape) else random.gamma(means / shape, shape))
    model = TaskTreeRegressor(loss="poisson").fit(X, y, tasks, offset=offset)
    assert model.noise_variance_ == pytest.approx(1 if np.isinf(shape) else 1 + shape, rel=0.15)
    assert_allclose(model.coef_, coef, atol=0.2)
    lower, upper = model.predict_interval(X, tasks, offset=offset).T
    assert 0.89 < np.mean((lower <= y) & (y <= upper)) < 0.97
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X, tasks)
    rates = model.predict(X, tasks, offset=0 * offset)
    assert_allclose(model.predict(X, tasks, offset=offset), rates * np.exp(offset))
    # The averaged predictions, and no others, meet the score equation of the intercept.
    errors = (model.predict(X, tasks, offset=offset) - y) / model.noise_variances_[tasks]
    assert abs(errors.sum()) < 2e-3 * y.sum()


def test_an_offset_of_numbers_is_subtracted():
    X, y, tasks = rows_of(cloud(8, 2))
    offset = 50 + 10 * X[::-1, 0]
    shifted = TaskTreeRegressor().fit(X, y + offset, tasks, offset=offset)
    assert_allclose(shifted.coef_, TaskTreeRegressor().fit(X, y, tasks).coef_, atol=1e-8)


def test_three_classes_in_any_order():
    X, scores, tasks = rows_of(2 * cloud(10, 2), 60)
    codes = np.digitize(scores, [-1, 1])
    model, other = (
        TaskTreeClassifier(hierarchy=[0] * 10, cv=None).fit(X, np.array(list(names))[codes], tasks)
        for names in ("abc", "cab")
    )
    assert model.coef_.shape == model.coef_std_.shape == (10, 3, 2)
    assert model.score(X, model.classes_[codes], tasks=tasks) > 0.75
    chances = model.predict_proba(X, tasks)
    assert_allclose(other.predict_proba(X, tasks)[:, [2, 0, 1]], chances, atol=0.02)
    assert "c: x1 lower" in model.summary()
    assert model.place_tasks(X[:5], list("aabca"), [10] * 5).coef_.shape == (11, 3, 2)


def test_gaps_in_a_2d_y_are_rows_that_are_not_there():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 4))
    Y = np.where(random.random((40, 8)) < 0.3, np.nan, X @ cloud(8).T + random.normal(size=(40, 8)))
    tasks, rows = np.nonzero(~np.isnan(Y.T))
    wide = TaskTreeRegressor(cv=None).fit(X, Y)
    long = TaskTreeRegressor(cv=None).fit(X[rows], Y[rows, tasks], tasks)
    assert_allclose(wide.coef_, long.coef_, atol=1e-8)
    assert_allclose(wide.predict_interval(X)[rows, tasks], long.predict_interval(X[rows], tasks))
    assert 0.5 < wide.score(X, Y) < 1


def test_updating_a_task_is_close_to_refitting_and_leaves_the_rest():
    X, y, tasks = rows_of(cloud(), 60)
    late = (tasks == 7) & (np.arange(len(y)) % 60 >= 4)
    model = TaskTreeRegressor().fit(X[~late], y[~late], tasks[~late])
    updated, refit = (
        model.update_tasks(X[late], y[late], tasks[late]),
        TaskTreeRegressor().fit(X, y, tasks),
    )
    assert_array_equal(np.delete(updated.coef_, 7, 0), np.delete(model.coef_, 7, 0))
    assert_allclose(updated.coef_[7], refit.coef_[7], atol=refit.coef_std_[7].min())
    assert_allclose(updated.coef_std_[7], refit.coef_std_[7], rtol=0.15)
    assert (model.coef_std_[7] > 1.5 * updated.coef_std_[7]).all()
    assert_allclose(updated.components_.sum(axis=0), updated.coef_)


def test_a_task_with_one_weak_row_is_unsure_of_its_group():
    X, y, tasks = rows_of(np.outer(np.arange(12) % 2, [2.0, -2.0, 1.0]))
    model = TaskTreeRegressor(cv=None).fit(
        np.r_[X, np.zeros((1, 3))], np.r_[y, 0], np.r_[tasks, 12]
    )
    assert model.membership_[1, :12].min() > 0.999
    assert model.membership_[1, 12] == pytest.approx(0.5, abs=0.1)
    grown = model.place_tasks(np.zeros((1, 3)), [0.0], [13])
    assert grown.membership_[1, 13] < 0.6
    assert grown.coef_std_[13, 0] > 10 * grown.coef_std_[0, 0]


def raw_columns(kind, n):
    """Return two columns in raw units, and the standardised quantity that they hide."""
    random = np.random.default_rng(0)
    hidden, start = random.normal(size=n), 1.7e9 + 3e7 * random.random(n)
    year = 2010 + 5 * hidden
    return {
        "two times": (np.c_[start, start + 600 + 60 * hidden], hidden),
        "powers of the year": (np.c_[year, year**2, year**3], hidden**2),
        "a price and a dummy": (
            np.c_[3e5 + 1e5 * random.normal(size=n), hidden > 0],
            2 * (hidden > 0),
        ),
    }[kind]


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("kind", ["two times", "powers of the year", "a price and a dummy"])
def test_raw_units_are_fitted_and_certified(kind, classes):
    (X, signal), tasks = raw_columns(kind, 240), np.arange(240) % 6
    y = (1 + tasks / 10) * signal + 0.05 * np.random.default_rng(1).normal(size=240)
    y = y + np.random.default_rng(2).normal(size=240) / 4 > 0.6 if classes else y
    model = (TaskTreeClassifier if classes else TaskTreeRegressor)(cv=None).fit(X, y, tasks)
    assert model.score(X, y, tasks=tasks) > (0.85 if classes else 0.99)
    assert (report := verify(model, X, y, tasks)).ok, report


def test_what_float64_cannot_certify_is_named():
    X, y, tasks = rows_of(cloud(6, 2), noise=1e-3)
    frame = pd.DataFrame({"time": X[:, 0] + 1e13, "other": X[:, 1]})
    with pytest.warns(ConvergenceWarning, match="for float64.*'time'"):
        TaskTreeRegressor(cv=None, tol=1e-9).fit(frame, y, tasks)


@pytest.mark.parametrize("copies", [1, 10])
def test_a_combination_that_is_thin_by_chance_is_not_stretched(copies):
    # With 24 rows of 21 columns, a least spread of 0.02 is ordinary. The tasks share their noise.
    random = np.random.default_rng(0)
    left, spreads, right = np.linalg.svd(scale(random.standard_normal((24, 21))), False)
    spreads[-1] = 0.02 * np.sqrt(24)
    X, new = left * spreads @ right, random.standard_normal((500, 21))
    y = X[:, :1] + 3 * left[:, -1:] + 0.3 * random.standard_normal((24, 10))
    rows = (X, y) if copies == 1 else (np.tile(X, (10, 1)), y.T.ravel(), np.arange(240) // 24)
    model = TaskTreeRegressor(cv=None).fit(*rows)
    assert np.mean((new @ model.coef_.T - new[:, :1]) ** 2) < 1
