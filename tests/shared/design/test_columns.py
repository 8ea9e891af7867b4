"""A design on some rows of a store equals the standardised copy of those rows."""

import numpy as np
import pytest
from scipy import sparse

from fastpath._shared.design.columns import ColumnDesign, as_array, transposed_times_together
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.design.sparse import SparseStore

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 7)) * (RANDOM.random((30, 7)) < 0.5) * np.geomspace(1e-3, 1e3, 7)
X[:, 1] += 1.7e9
X[:, 2] = np.where(np.arange(30) < 20, 0.1, 5.0)  # Constant on `ROWS` alone.
ROWS, WEIGHTS = np.sort(RANDOM.integers(20, size=25)), RANDOM.dirichlet(np.ones(25))


@pytest.fixture(params=["rows", "columns", "sparse"])
def store(request):
    if request.param == "sparse":
        return SparseStore(sparse.csr_array(X), np.full(30, 1 / 30))
    return DenseStore(
        np.array(X, order="C" if request.param == "rows" else "F"), np.full(30, 1 / 30)
    )


def test_a_design_is_its_rows_standardised(store):
    design = ColumnDesign(store, WEIGHTS, ROWS, has_intercept=True, standardize=True)
    spreads = np.sqrt(np.cov(X[ROWS].T - X[0, :, None], aweights=WEIGHTS, ddof=0).diagonal())
    np.testing.assert_allclose(design.scale, np.where(np.arange(7) == 2, 1.0, spreads))
    features = ((X[ROWS] - store.centres) / design.scale).T * (np.arange(7) != 2)[:, None]
    values, coef = RANDOM.normal(size=(3, 25)), RANDOM.normal(size=(2, 7))
    np.testing.assert_allclose(as_array(design.take(np.array([1, 2, 5]))), features[[1, 2, 5]])
    np.testing.assert_allclose(design.transposed_times(values), values @ features.T)
    np.testing.assert_allclose(design.gram(), features * WEIGHTS @ features.T)
    for own in coef, coef * (np.arange(7) == 3):
        np.testing.assert_allclose(design.times(own), own @ features)


@pytest.mark.parametrize("power", [1, 2])
def test_chosen_features_are_read_in_place(store, power):
    outputs, columns, values = np.array([0, 0, 1]), np.array([5, 1, 5]), RANDOM.normal(size=(2, 30))
    expected = (values @ (X - store.centres) ** power)[outputs, columns]
    np.testing.assert_allclose(store.dots(outputs, columns, values, power == 2), expected)


def test_one_pass_serves_several_designs(store):
    designs = [ColumnDesign(store, WEIGHTS, ROWS + shift, standardize=True) for shift in (0, 4, 9)]
    pairs = [(design, RANDOM.normal(size=(k + 1, 25))) for k, design in enumerate(designs)]
    for together, (design, values) in zip(transposed_times_together(pairs), pairs, strict=True):
        np.testing.assert_allclose(together, design.transposed_times(values))
