"""The tables of a mixed model, against closed forms and against brute-force integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logsumexp

from fastpath import TaskTreeClassifier, TaskTreeRegressor


@pytest.mark.parametrize("n_rows", [2, 6])
def test_intercepts_alone_are_the_analysis_of_variance(n_rows):
    random, m = np.random.default_rng(0), 12
    y = 5 + 2 * random.normal(size=(m, 1)) + random.normal(size=(m, n_rows))
    model = TaskTreeRegressor(1).fit(np.empty((y.size, 0)), y.ravel(), np.arange(y.size) // n_rows)
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    assert model.noise_variance_ == pytest.approx(within, rel=0.01)
    variance = model.variance_components().loc["task", "intercept"]
    assert variance == pytest.approx(between - within / n_rows, rel=0.01)
    row, error = model.fixed_effects(0.95).loc["intercept"], np.sqrt(between / m)
    assert_allclose([row.estimate, row.std_error], [y.mean(), error], rtol=0.005)
    assert row.upper - row.estimate == pytest.approx(stats.t.ppf(0.975, m - 1) * error, rel=0.03)
    covariance = variance + model.noise_variance_ * np.eye(n_rows)
    density = stats.multivariate_normal(np.full(n_rows, y.mean()), covariance)
    assert model.log_likelihood_ == pytest.approx(density.logpdf(y).sum())


@pytest.mark.parametrize(
    ("counts", "n_rows", "spread"), [(False, 2, 2.0), (False, 8, 0.7), (True, 1, 1.0)]
)
def test_a_random_intercept_under_a_link_maximises_the_exact_likelihood(counts, n_rows, spread):
    random, m = np.random.default_rng(1), 200
    x = random.normal(size=(m, n_rows))
    scores = 0.8 * x - 0.5 + spread * random.normal(size=(m, 1))
    y = random.poisson(np.exp(scores)) if counts else 1 * (random.random(x.shape) < expit(scores))
    grid = np.linspace(-6, 6, 201)

    def cost(point):
        z = (point[0] + point[1] * x)[..., None] + point[2] * grid
        logs = (
            stats.poisson.logpmf(y[..., None], np.exp(z))
            if counts
            else y[..., None] * z - np.logaddexp(0, z)
        )
        return -logsumexp(logs.sum(axis=1) + stats.norm.logpdf(grid) + np.log(0.06), axis=1).sum()

    best = optimize.minimize(cost, [-0.5, 0.8, spread])
    steps = 1e-3 * np.eye(3)
    hessian = [
        [
            cost(best.x + a + b)
            - cost(best.x + a - b)
            - cost(best.x - a + b)
            + cost(best.x - a - b)
            for a in steps
        ]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))[:2]
    model = TaskTreeRegressor(1, loss="poisson") if counts else TaskTreeClassifier(1)
    model.fit(x.reshape(-1, 1), y.ravel(), np.arange(y.size) // n_rows)
    table = model.fixed_effects()
    assert_allclose((table.estimate - best.x[:2]) / errors, 0, atol=0.05)
    assert_allclose(table.std_error, errors, rtol=0.05)
    assert model.coef_[0, 0] == pytest.approx(table.estimate["x0"], rel=1e-3)
    assert model.variance_components().iloc[-1, 0] ** 0.5 == pytest.approx(best.x[2], rel=0.02)
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=0.1)


def test_variance_components_are_in_the_users_units(draw):
    data = draw(["a" * 200, [chr(97 + k % 40) for k in range(200)]], [1.0, 1.0], own=0.5, d=2)
    model = TaskTreeRegressor(hierarchy=data.groups).fit(10 * data.X + 20, data.y, data.tasks)
    table = model.variance_components()
    assert table.index.tolist() == ["group 1", "task"]
    assert table.columns.tolist() == ["intercept", "x0", "x1"]
    assert_allclose(table.loc["task"], [1 + 2 * 2**2 * 0.25, 0.0025, 0.0025], rtol=0.25)
    assert_allclose(table.loc["group 1"][1:], 0.01, rtol=0.5)


def test_class_weights_only_shift_the_odds(three_groups):
    data = three_groups(classes=True)
    plain, weighted = (
        TaskTreeClassifier(class_weight=own).fit(*data.rows) for own in (None, {"yes": 5})
    )
    assert_allclose(weighted.coef_, plain.coef_)
    shifts = weighted.decision_function(data.X, data.tasks) - plain.decision_function(
        data.X, data.tasks
    )
    assert_allclose(shifts, np.log(5))


def test_weights_that_are_not_whole_count_by_their_ratios(three_groups):
    data = three_groups()
    weights = np.random.default_rng(0).lognormal(size=len(data.y))
    small, large = (TaskTreeRegressor().fit(*data.rows, size * weights) for size in (1e-3, 1e4))
    assert_allclose(small.coef_std_, large.coef_std_, rtol=1e-6)
    assert small.total_weight_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))
