"""What must not change a psi fit, and what its gap must bound."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastpath import DAG
from validation.catalogue.pathcoding import PathFit

RECIPES = st.builds(
    lambda loss, **options: PathFit(
        loss=loss, n_scores=3 if loss == "multinomial" else 1, n_nodes=16, n_rows=60, **options
    ),
    loss=st.sampled_from(["squared", "poisson", "logistic", "multinomial"]),
    seed=st.integers(0, 10**6),
    graph=st.sampled_from(["random", "chain", "grid", "complete"]),
    gamma=st.sampled_from([0.0, 1.0, 16.0]),
    strength=st.sampled_from([0.03, 0.2, 0.6]),
    l2=st.sampled_from([0.0, 0.1]),
    fit_intercept=st.booleans(),
)


def fitted(recipe):
    case = recipe.build()
    model = case.model.set_params(tol=1e-10).fit(**case.data)
    assert model.coef_.any()
    return model, case.data["X"], case.data["y"]


def assert_same_fit(model, X, other, other_X):
    """Predictions and objectives are unique even where coefficients are not."""
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert other.objective_ == pytest.approx(model.objective_, rel=1e-9)
    ours, theirs = getattr(model, method)(X), getattr(other, method)(other_X)
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(ours).max())


@given(RECIPES, st.sampled_from([1e-8, 1e-3, 1e3, 1e8]))
def test_the_units_of_x_do_not_matter(recipe, unit):
    model, X, y = fitted(recipe)
    scaled = clone(model).set_params(alpha=model.alpha * unit, l2=model.l2 * unit**2)
    assert_same_fit(model, X, scaled.fit(X * unit, y), X * unit)


@settings(max_examples=10)
@given(RECIPES, st.sampled_from([1e-8, 1e8]), st.booleans())
def test_the_units_of_y_do_not_matter(recipe, unit, convex):
    model, X, y = fitted(replace(recipe, loss="squared", n_scores=1, convex=convex))
    scaled = clone(model).set_params(alpha=model.alpha * unit ** (2 - convex)).fit(X, y * unit)
    np.testing.assert_allclose(scaled.coef_ / unit, model.coef_, atol=1e-4)


@given(RECIPES)
def test_the_order_of_the_nodes_does_not_matter(recipe):
    model, X, y = fitted(recipe)
    new_id = np.random.default_rng(recipe.seed).permutation(X.shape[1])
    dag, shuffled = DAG.from_edges(new_id[model.dag.edges], X.shape[1]), X[:, np.argsort(new_id)]
    assert_same_fit(model, X, clone(model).set_params(dag=dag).fit(shuffled, y), shuffled)


@given(RECIPES)
def test_weights_are_repeated_rows(recipe):
    model, X, y = fitted(recipe)
    counts = np.random.default_rng(recipe.seed).integers(4, size=len(y))
    counts[np.unique(y, return_index=True)[1][:3]] += 1  # No class may vanish.
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_fit(model.fit(X, y, counts), X, repeated, X)


@settings(max_examples=10)
@given(RECIPES, st.booleans())
def test_sparse_is_dense(recipe, convex):
    model, X, y = fitted(replace(recipe, convex=convex, l2=0.1, design="binary", strength=0.03))
    assert_same_fit(model, X, clone(model).fit(sparse.csr_array(X), y), sparse.coo_matrix(X))


@given(RECIPES, st.sampled_from([0.1, 0.9, 3.0]))
def test_warm_is_cold(recipe, factor):
    model, X, y = fitted(recipe)
    warm = clone(model).set_params(alpha=factor * model.alpha, warm_start=True).fit(X, y)
    assert_same_fit(model, X, warm.set_params(alpha=model.alpha).fit(X, y), X)


@given(RECIPES, st.integers(1, 4), st.sampled_from(["gamma", "free"]), st.booleans())
def test_the_gap_bounds_the_error(recipe, max_iter, costs, positive):
    recipe = replace(recipe, costs=costs, positive=positive, n_covariates=1)
    case = replace(recipe, l2=0.01 * (recipe.loss != "squared")).build()
    best = clone(case.model).set_params(tol=1e-10).fit(**case.data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        early = case.model.set_params(max_iter=max_iter).fit(**case.data)
    assert best.coef_.any()
    assert early.objective_ - best.objective_ <= early.dual_gap_ + 1e-12 * best.objective_
