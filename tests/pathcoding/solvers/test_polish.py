"""Psi fits to data in raw units: they reach `tol`, or warn, and their gap is never false."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastpath import DAG, Huber, PathCodingClassifier, PathCodingRegressor
from fastpath._pathcoding.solvers import hessian

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
N_ROWS = 300


def raw_table(kind, duration=5.0):
    """Return X, whose first three columns are plain, and a signal that needs the others too."""
    random = np.random.default_rng(0)
    plain, (first, second) = random.normal(size=(N_ROWS, 3)), random.uniform(-1, 1, (2, N_ROWS))
    start, year = 1.7e9 + 1e7 * first, np.round(2005 + 15 * first)
    columns, signal = {
        "price and dummy": ([1e6 * np.exp(first), second > 0], first + (second > 0)),
        "powers of the year": ([year, year**2, year**3], 2 * first**2),
        "nanoseconds": ([1e9 * start, second], first + second),
        "two times": ([start, start + duration * (1 + second)], 2 * second),
    }[kind]
    return np.column_stack([plain, *columns]), plain[:, 0] + signal


def model_and_target(loss, signal, **parameters):
    random = np.random.default_rng(1)
    if loss == "logistic":
        return PathCodingClassifier(**parameters), random.random(N_ROWS) < expit(signal)
    if loss == "poisson":
        counts = random.poisson(3000 * np.exp(0.3 * signal))
        return PathCodingRegressor(loss=loss, **parameters), counts
    return PathCodingRegressor(**parameters), signal + 0.3 * random.normal(size=N_ROWS)


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
@pytest.mark.parametrize(
    "kind", ["price and dummy", "powers of the year", "nanoseconds", "two times"]
)
def test_raw_columns_are_certified_dense_or_sparse(kind, loss):
    X, signal = raw_table(kind)
    model, y = model_and_target(loss, signal, dag=DAG.grid(1, X.shape[1]), alpha=0.001)
    dense, thin = (clone(model).fit(matrix, y) for matrix in (X, sparse.csr_array(X)))
    fewer = clone(model).set_params(dag=DAG.grid(1, 4)).fit(X[:, :4], y)
    assert dense.dual_gap_ <= 1e-6 * dense.objective_
    assert thin.objective_ == pytest.approx(dense.objective_, rel=2e-6)
    assert dense.objective_ < 0.99 * fewer.objective_


@pytest.mark.parametrize("duration", [10, 0.1, 1e-3, 1e-5, 5e-7])
@pytest.mark.parametrize("unpenalised", [{"covariates": [3, 4], "alpha": 0.01}, {"alpha": 0}])
def test_two_free_times_are_fitted_or_named(duration, unpenalised):
    X, signal = raw_table("two times", duration)
    model, y = model_and_target("squared", signal, **unpenalised)
    # The difference is exact, so this is the same problem, well conditioned.
    optimum = clone(model).fit(np.column_stack([X[:, :4], X[:, 4] - X[:, 3]]), y).objective_
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert model.objective_ - model.dual_gap_ <= optimum
    assert len(caught) == (model.dual_gap_ > 1e-6 * model.objective_) == (duration < 0.1)
    assert all("float64" in str(w.message) and "'x3', 'x4'" in str(w.message) for w in caught)


@pytest.mark.parametrize("unpenalised", [{"covariates": range(3, 8), "alpha": 0.01}, {"alpha": 0}])
def test_redundant_free_columns_are_no_cause_for_a_warning(unpenalised):
    X, signal = raw_table("two times")
    dummies = np.arange(N_ROWS)[:, None] % 3 == np.arange(3)
    X = np.column_stack([X[:, :3], dummies, X[:, 3], X[:, 3] / 86400])
    model, y = model_and_target("squared", signal, **unpenalised)
    lean = clone(model).set_params(covariates=model.covariates and [3, 4, 5])
    expected = lean.fit(X[:, [0, 1, 2, 3, 4, 6]], y).objective_
    assert model.fit(X, y).objective_ == pytest.approx(expected, rel=2e-6)


def test_a_target_far_from_zero_keeps_its_digits():
    X, signal = raw_table("price and dummy")
    y = np.round(signal * 1024) / 1024
    near, far = (PathCodingRegressor(alpha=0.01).fit(X, y + level) for level in (0, 2.0**40))
    assert far.objective_ == pytest.approx(near.objective_, rel=1e-6)


def test_the_advice_fits_the_cause():
    X, signal = raw_table("price and dummy")
    with pytest.warns(ConvergenceWarning, match="separable"):
        PathCodingClassifier(alpha=0).fit(X[:, :3], X[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="Rounding errors"):
        PathCodingRegressor(alpha=0.01, tol=1e-17).fit(X[:, :3], signal)


def test_too_many_free_coefficients_are_refused_but_a_hessian_is_done_without(monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 200)), random.normal(size=100)
    expected = PathCodingRegressor(alpha=0.01, gamma=1).fit(X, y).objective_
    monkeypatch.setenv("FASTPATH_MAX_MEMORY_GB", "0.0003")
    assert PathCodingRegressor(alpha=0.01, gamma=1).fit(X, y).objective_ == pytest.approx(
        expected, rel=2e-6
    )
    with pytest.raises(MemoryError, match="200 coefficients that cost nothing"):
        PathCodingRegressor(alpha=0).fit(X, y)


@pytest.mark.parametrize("gamma", [0, 4])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_descent_agrees_with_pivots_on_sparse_columns_of_many_scales(loss, gamma, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(N_ROWS, 36)) * (random.random((N_ROWS, 36)) < 0.3)
    model, y = model_and_target(loss, X[:, :8].sum(axis=1), dag=DAG.grid(6, 6), gamma=gamma)
    model.set_params(alpha=0.01)
    X = sparse.csr_array(X * 10 ** random.uniform(-2, 2, 36))
    pivoted = clone(model).fit(X, y)
    monkeypatch.setattr(hessian, "MAX_DENSE_ENTRIES", 0)
    assert np.count_nonzero(pivoted.coef_) > 8
    assert model.fit(X, y).objective_ == pytest.approx(pivoted.objective_, rel=2e-6)


@pytest.mark.parametrize("kind", ["price and dummy", "powers of the year"])
@pytest.mark.parametrize("threshold", [1e-3, 0.5])
def test_huber_is_certified_with_few_rows_inside_its_threshold(kind, threshold):
    X, signal = raw_table(kind)
    y = signal + np.random.default_rng(1).standard_cauchy(N_ROWS)
    model = PathCodingRegressor(DAG.grid(1, X.shape[1]), 1e-3 * threshold, loss=Huber(threshold))
    assert model.fit(X, y).dual_gap_ <= 1e-6 * model.objective_
    assert model.coef_[0] == pytest.approx(1, abs=0.3)
