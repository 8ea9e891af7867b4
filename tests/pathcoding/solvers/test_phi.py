"""Phi's search, against the global optimum and against the starts that it must not lose to."""

import numpy as np
import pytest

from fastpath import (
    DAG,
    PathCodingClassifier,
    PathCodingRegressor,
    PathCodingRegressorCV,
    PathPenalty,
)
from fastpath._pathcoding.solvers.phi import fits
from validation.reproduce.phi_search import excess_over_optimum

CHAIN = DAG.grid(1, 150)


def bands(seed, n_rows=50):
    """Smooth curves in unlike units, whose target is the difference of two pairs of neighbours."""
    random = np.random.default_rng(seed)
    X = 5 * random.normal(size=(n_rows, 1)) + random.normal(size=(n_rows, 150)).cumsum(axis=1)
    y = X[:, 41] - X[:, 40] + X[:, 110] - X[:, 111] + 0.1 * random.normal(size=n_rows)
    return 100 + X * 10 ** random.uniform(-2, 2, 150), y


def refitted_objective(X, y, support, alpha):
    columns = np.column_stack([np.ones(len(y)), X[:, support] / X[:, support].std(axis=0)])
    residual = y - columns @ np.linalg.lstsq(columns, y)[0]
    return np.mean(residual**2) / 2 + alpha * PathPenalty(CHAIN, convex=False).value(1.0 * support)


def test_it_nearly_always_finds_the_global_optimum():
    excess = np.array([excess_over_optimum(seed, "squared", n_nodes=9) for seed in range(6)])
    assert excess.min() > -1e-6
    assert np.mean(excess < 1e-6) >= 0.95


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_paths_whose_nodes_gain_only_together(seed):
    model = PathCodingRegressor(CHAIN, 0.02, convex=False).fit(*bands(seed))
    assert [path.nodes for path in model.paths_] == [(40, 41), (110, 111)]


def test_one_column_that_fits_exactly_is_chosen_from_its_near_copies():
    X, _ = bands(0)
    model = PathCodingRegressor(CHAIN, 0.02, convex=False).fit(X, X[:, 77] / X[:, 77].std())
    assert np.flatnonzero(model.coef_).tolist() == [77]
    assert model.objective_ == pytest.approx(0.02 * 5)


def test_it_never_loses_to_psi_refitted():
    X, y = bands(1, n_rows=25)
    X, alphas = X / X.std(axis=0), [0.1, 0.03, 0.01, 0.003]
    psi = PathCodingRegressor(CHAIN).fit_path(X, y, alphas=alphas)
    phi = PathCodingRegressor(CHAIN, convex=False).fit_path(X, y, alphas=alphas)
    assert psi.coefs[-1].any()
    for alpha, coef, objective in zip(alphas, psi.coefs, phi.objectives, strict=True):
        assert objective <= refitted_objective(X, y, coef != 0, alpha) * (1 + 1e-9)


@pytest.mark.parametrize("kind", [PathCodingRegressor, PathCodingClassifier])
def test_a_fit_is_the_same_alone_and_on_a_path(kind):
    X, y = bands(2, n_rows=30)
    X, y = X / X.std(axis=0), y + 2 * np.sin(np.arange(30))
    y = y > 0 if kind is PathCodingClassifier else y
    model = kind(CHAIN, convex=False, l2=1e-4)
    path = model.fit_path(X, y, alphas=6, eps=0.05)
    assert len(np.unique(path.coefs != 0, axis=0)) > 2
    for step in 2, 5:
        model.set_params(alpha=path.alphas[step]).fit(X, y)
        np.testing.assert_allclose(model.coef_, path.coefs[step], rtol=1e-8)


def test_alpha_max_is_the_gain_of_the_best_support_for_its_cost():
    X, y = bands(3)
    support = np.isin(np.arange(150), [40, 41])
    model = PathCodingRegressor(CHAIN, convex=False)
    top = model.alpha_max(X, y)
    assert top >= (y.var() / 2 - refitted_objective(X, y, support, 0.0)) / 6 * (1 - 1e-9)
    assert not model.set_params(alpha=top).fit(X, y).coef_.any()
    assert model.set_params(alpha=0.999 * top).fit(X, y).coef_.any()
    assert model.alpha_max(1e4 * X, 1e-3 * y) == pytest.approx(1e-6 * top)


def test_a_support_too_large_for_exchanges_is_still_improved(monkeypatch):
    monkeypatch.setattr(fits, "MAX_MEMBERS", 2)
    X = np.random.default_rng(0).normal(size=(200, 150))
    model = PathCodingRegressor(CHAIN, 0.02, convex=False).fit(X, X[:, 20:50].sum(axis=1))
    assert [path.nodes for path in model.paths_] == [tuple(range(20, 50))]


@pytest.mark.filterwarnings("error")
def test_cross_validation_looks_past_a_dominant_feature_in_any_units():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 8))
    y = 30 * X[:, 0] + X[:, 5] + 0.1 * random.normal(size=60)
    search = PathCodingRegressorCV(convex=False, alphas=8, cv=3, selection="1se")
    assert np.flatnonzero(search.fit(X * np.geomspace(1, 1e6, 8), y).coef_).tolist() == [0, 5]


def test_free_columns_that_agree_to_eight_digits_are_refitted():
    random = np.random.default_rng(0)
    start, duration = 1.7e9 + 1e7 * random.normal(size=20), random.uniform(0, 60, 20)
    model = PathCodingRegressor(gamma=0, stop_costs=0, convex=False, fit_intercept=False)
    model.fit(np.c_[start, start + duration], duration + 0.01 * random.normal(size=20))
    assert model.coef_ == pytest.approx([-1, 1], abs=1e-3)
