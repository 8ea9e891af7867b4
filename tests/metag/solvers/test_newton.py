"""Problem (3) against the oracle, and against cases with known answers."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import formulations
from fastpath import MeTaGClassifier, MeTaGRegressor, theorem1_alpha
from fastpath._metag.fusion import graph
from fastpath._metag.fusion.task_graphs import all_pairs
from validation import verify
from validation.catalogue import MeTaG
from validation.datasets import clustered_tasks, draw_rows

TWO_GROUPS = draw_rows(3 * np.eye(4)[[0, 0, 0, 0, 0, 1]], 40, 0.3, np.random.default_rng(0))


@pytest.mark.parametrize("task_graph", ["all", "weighted", "ring", "disconnected"])
@pytest.mark.parametrize(
    ("solver", "loss"),
    [("auto", loss) for loss in ("squared", "huber", "gamma", "logistic", "labels")]
    + [("spg", loss) for loss in ("squared", "huber", "logistic")],
)
def test_agrees_with_the_oracle(solver, loss, task_graph):
    recipe = MeTaG(
        n_tasks=6,
        n_features=3,
        rows=(10, 30),
        loss=loss,
        l2=0.01,
        weighted=True,
        task_graph=task_graph,
        solver=solver,
    )
    case = recipe.build()
    assert np.ptp(case.solve().coef_, axis=0).any()
    report = case.check()
    assert report.ok, report


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("rows", [(4, 8), (20, 30)])
def test_wide_tasks_agree_with_the_oracle(rows, loss):
    l2 = 0.01 * (loss == "logistic")
    report = MeTaG(n_tasks=3, n_features=130, rows=rows, loss=loss, l2=l2).build().check()
    assert report.ok, report


def test_renumbering_a_large_sparse_graph_changes_nothing(monkeypatch):
    rows, links = clustered_tasks(60, 10, 3), nx.random_regular_graph(3, 60, seed=0)
    model = MeTaGRegressor(0.01, task_graph=links, tol=1e-10)
    expected = model.fit(*rows).coef_
    monkeypatch.setattr(graph, "TASKS_IN_CACHE", 1)
    assert 1 < model.fit(*rows).groups_[-1].max() < 59
    assert_allclose(model.coef_, expected, atol=1e-4)


def test_a_complete_graph_is_swept_alike_by_pairs_and_by_tails(monkeypatch):
    random, links = np.random.default_rng(0), all_pairs(13)
    (points, step), (conductance, softening) = (
        random.normal(size=(2, 13, 3)),
        random.random((2, 78)),
    )
    x, s = (rows[links.heads] - rows[links.tails] for rows in (points, step))
    forces = conductance[:, None] * s - (softening * np.vecdot(x, s))[:, None] * x
    expected = (np.eye(13)[links.heads] - np.eye(13)[links.tails]).T @ forces
    monkeypatch.setattr(graph, "WORK_PER_CALL", 100)
    for few in (0, 3):
        monkeypatch.setattr(graph, "FEW_FEATURES", few)
        assert_allclose(links.hessian_product(conductance, softening, points, step), expected)
        assert_allclose(links.dots(points, step), np.vecdot(x, s))


def test_groups_are_exact_fusions_in_the_last_level():
    model = MeTaGRegressor(0.03).fit(*TWO_GROUPS)
    assert_array_equal(model.groups_, [[0] * 6, [0] * 6, [0, 0, 0, 0, 0, 1]])
    assert_array_equal(model.coef_[:5], model.coef_[[0] * 5])
    assert_allclose(model.components_.sum(axis=0), model.coef_)
    one_level = MeTaGRegressor(0.03 / 1.2**2, n_levels=1).fit(*TWO_GROUPS)
    assert one_level.objective_ == pytest.approx(model.objective_)


@pytest.mark.parametrize("task_graph", [None, nx.path_graph(6), nx.star_graph(5)])
def test_alpha_max_is_where_the_last_tasks_fuse(task_graph):
    model = MeTaGRegressor(task_graph=task_graph, tol=1e-10)
    top = model.alpha_max(*TWO_GROUPS)
    assert not hasattr(model, "n_features_in_")
    assert model.set_params(alpha=top).fit(*TWO_GROUPS).groups_.max() == 0
    assert model.set_params(alpha=0.995 * top).fit(*TWO_GROUPS).groups_.max() > 0


def test_alpha_zero_fits_each_task_alone():
    X, y, tasks = TWO_GROUPS
    model = MeTaGRegressor(0.0, l2=0.5).fit(X, y, tasks)
    alone = Ridge(0.5 * 40 / 2).fit(X[tasks == 5], y[tasks == 5])
    assert_allclose(model.coef_[5], alone.coef_)
    assert model.intercept_[5] == pytest.approx(alone.intercept_)


def test_a_large_alpha_is_the_pooled_fit_with_an_intercept_for_each_task():
    X, y, tasks = TWO_GROUPS
    pooled = LinearRegression(fit_intercept=False).fit(np.c_[X, np.eye(6)[tasks]], y).coef_
    model = MeTaGRegressor(1e6).fit(X, y, tasks)
    assert_allclose(np.r_[model.coef_[0], model.intercept_], pooled)


def test_one_task_is_logistic_regression():
    X, y = TWO_GROUPS.X, np.where(TWO_GROUPS.y > 1, "high", "low")
    ours = MeTaGClassifier(1e-3, l2=0.1, tol=1e-12).fit(X, y, np.zeros(len(y)))
    theirs = LogisticRegression(C=1 / (0.1 * len(y)), tol=1e-10).fit(X, y)
    assert_allclose(ours.predict_proba(X, np.zeros(len(y))), theirs.predict_proba(X), atol=1e-6)


def test_a_task_with_one_class_is_given_that_class():
    X, y, tasks = TWO_GROUPS
    model = MeTaGClassifier(1e-3, intercept_l2=0).fit(X, (y > 0) | (tasks == 2), tasks)
    assert model.predict_proba(X[tasks == 2], tasks[tasks == 2])[:, 1].min() > 1 - 1e-12


def test_a_path_holds_the_fits_at_its_alphas():
    model = MeTaGRegressor(tol=1e-10)
    path = model.fit_path(*TWO_GROUPS, alphas=8, eps=0.01)
    assert not np.ptp(path.coefs[0], axis=0).any()
    for alpha, coef, objective in zip(path.alphas, path.coefs, path.objectives, strict=True):
        assert_allclose(coef, model.set_params(alpha=alpha).fit(*TWO_GROUPS).coef_, atol=1e-4)
        assert objective == pytest.approx(model.objective_, rel=1e-9)


def test_fixed_smoothing_fuses_nothing_and_reports_its_true_gap():
    with pytest.warns(ConvergenceWarning, match="fixed smoothing"):
        model = MeTaGRegressor(0.03, solver="spg", smoothing=1e-3).fit(*TWO_GROUPS)
    optimum = formulations.metag(*TWO_GROUPS, 0.03).solve().objective
    assert model.groups_[-1].max() == 5
    assert 1e-5 < model.objective_ - optimum <= model.dual_gap_ < 0.2 * optimum
    assert not verify(model, *TWO_GROUPS).ok


@pytest.mark.parametrize("solver", ["auto", "spg"])
def test_stopping_short_warns(solver):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        MeTaGRegressor(0.03, solver=solver, max_iter=1).fit(*TWO_GROUPS)


def test_separable_classes_without_a_ridge_warn():
    with pytest.warns(ConvergenceWarning, match="separable"):
        MeTaGClassifier(1e-3, l2=0).fit(TWO_GROUPS.X, TWO_GROUPS.X[:, 0] > 0, TWO_GROUPS.tasks)


def test_bound_14():
    expected = 2 * 2 / (32 * 31 * 150) * np.sqrt(32 + 400 / 100)
    assert theorem1_alpha(32, 150, 100, sigma=2, delta=400) == pytest.approx(expected * 1.2**2)


@pytest.mark.parametrize(
    ("shape", "budget"), [((10, 20_000, 30), 8 * 200_000 * 30), ((40, 5, 300), 8 * 40 * 300**2 / 4)]
)
def test_neither_x_nor_a_gram_matrix_for_each_wide_task_is_allocated(shape, budget):
    rows, model = clustered_tasks(*shape), MeTaGRegressor(1e-3)
    model.fit(*rows)
    tracemalloc.start()
    model.fit(*rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < budget
