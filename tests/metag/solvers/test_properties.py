"""What must not change a MeTaG fit, and what its gap must bound."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from validation.catalogue import MeTaG

pytestmark = pytest.mark.filterwarnings("ignore:.*tasks have only one class")

RECIPES = st.builds(
    lambda loss, **options: MeTaG(loss=loss, l2=0.01 * (loss == "logistic"), **options),
    loss=st.sampled_from(["squared", "logistic"]),
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([(3, 6), (10, 30)]),
    strength=st.sampled_from([0.05, 0.4, 0.9]),
    task_graph=st.sampled_from(["all", "ring", "weighted"]),
    fit_intercept=st.booleans(),
)


def fitted(recipe):
    case = recipe.build()
    model = case.model.set_params(tol=1e-9).fit(**case.data)
    assert np.ptp(model.coef_, axis=0).any()
    return model, case.data["X"], case.data["y"], case.data["tasks"]


def assert_same_optimum(model, other):
    assert other.objective_ == pytest.approx(model.objective_, rel=2e-9)


@given(RECIPES, st.sampled_from([1e-8, 1e-3, 1e3, 1e8]))
def test_the_units_of_x_do_not_matter(recipe, unit):
    model, X, y, tasks = fitted(recipe)
    scaled = clone(model).set_params(alpha=model.alpha * unit, l2=model.l2 * unit**2)
    assert_same_optimum(model, scaled.fit(X * unit, y, tasks))


@given(RECIPES, st.sampled_from([1e-8, 1e8]))
def test_the_units_of_y_do_not_matter(recipe, unit):
    model, X, y, tasks = fitted(replace(recipe, loss="squared"))
    scaled = clone(model).set_params(alpha=model.alpha * unit).fit(X, y * unit, tasks)
    np.testing.assert_allclose(scaled.predict(X, tasks) / unit, model.predict(X, tasks), atol=1e-3)


@given(RECIPES)
def test_neither_the_order_of_the_tasks_nor_a_rotation_matters(recipe):
    model, X, y, tasks = fitted(recipe)
    random = np.random.default_rng(recipe.seed)
    old_task, rotation = random.permutation(8), np.linalg.qr(random.normal(size=(5, 5))).Q
    links = None if model.task_graph is None else model.task_graph[np.ix_(old_task, old_task)]
    other = clone(model).set_params(task_graph=links)
    assert_same_optimum(model, other.fit(X @ rotation, y, np.argsort(old_task)[tasks]))


@given(RECIPES)
def test_weights_are_repeated_rows(recipe):
    model, *rows = fitted(recipe)
    counts = np.random.default_rng(recipe.seed).integers(4, size=len(rows[1]))
    counts[[0, 1, *np.unique(rows[2], return_index=True)[1]]] += 1  # No class or task may vanish.
    repeated = clone(model).fit(*(part.repeat(counts, axis=0) for part in rows))
    assert_same_optimum(model.fit(*rows, counts), repeated)


@given(RECIPES, st.sampled_from([0.1, 0.9, 3.0]))
def test_warm_is_cold(recipe, factor):
    model, *rows = fitted(recipe)
    warm = clone(model).set_params(alpha=factor * model.alpha, warm_start=True).fit(*rows)
    assert_same_optimum(model, warm.set_params(alpha=model.alpha).fit(*rows))


@given(RECIPES, st.sampled_from([("auto", 1), ("auto", 3), ("spg", 5), ("spg", 100)]))
def test_the_gap_bounds_the_error(recipe, effort):
    best, *rows = fitted(recipe)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        early = clone(best).set_params(solver=effort[0], max_iter=effort[1]).fit(*rows)
    assert early.objective_ - best.objective_ <= early.dual_gap_ + 1e-12 * best.objective_
