"""Contracting fused tasks must reach the optimum that Newton's method finds on the full graph."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph

from fastpath import MeTaGClassifier, MeTaGRegressor
from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.solvers import contraction, newton
from fastpath._metag.solvers.dual_ascent import DualAscent
from validation import verify
from validation.datasets import draw_rows

N_TASKS = 240


def regions(seed, n_rows=12, decades=0):
    """Tasks on a map of four regions, each linked to its eight nearest."""
    random = np.random.default_rng(seed)
    places = random.random((N_TASKS, 2))
    coef = random.standard_normal((4, 3))[(2 * places).astype(int) @ [2, 1]]
    links = kneighbors_graph(places, 8)
    links.data = 10 ** (-decades * random.random(links.nnz) ** 4)
    return draw_rows(coef, n_rows, 1.0, random), links.maximum(links.T)


@pytest.mark.parametrize(
    ("kind", "strength", "decades", "options"),
    [
        (MeTaGRegressor, 1.0, 0, {}),
        (MeTaGRegressor, 0.5, 0, {"intercept_l2": 0.1, "standardize": True}),
        (MeTaGRegressor, 2.0, 20, {"l2": 0.01}),
        (MeTaGClassifier, 0.15, 0, {"l2": 0.01, "intercept_l2": 0.1}),
    ],
)
def test_contraction_alone_certifies_the_full_problem(
    monkeypatch, kind, strength, decades, options
):
    (X, y, tasks), links = regions(0, decades=decades)
    rows = X, y > 0 if kind is MeTaGClassifier else y, tasks
    model = kind(strength / N_TASKS, n_levels=1, task_graph=links, **options)
    with monkeypatch.context() as patch:
        patch.setattr(contraction, "LEAST_TASKS", N_TASKS + 1)
        optimum = model.set_params(tol=1e-9).fit(*rows).objective_
    monkeypatch.delattr(newton, "newton_step")
    model.set_params(tol=1e-6).fit(*rows)
    assert model.objective_ - model.dual_gap_ <= optimum <= model.objective_ * (1 + 1e-9)
    assert 3 < model.groups_.max() < N_TASKS / 2


def test_groups_split_along_a_path():
    rows, links = regions(1)
    model = MeTaGRegressor(n_levels=1, task_graph=links)
    path = model.fit_path(*rows, alphas=6, eps=0.03)
    n_groups = [len(np.unique(coef, axis=0)) for coef in path.coefs]
    assert n_groups[0] == 1 < n_groups[2] < n_groups[-1]
    model.set_params(alpha=path.alphas[3]).fit(*rows)
    assert path.objectives[3] == pytest.approx(model.objective_, rel=2e-6)
    assert verify(model, *rows, evidence="bound").ok


def test_newtons_method_takes_over_when_rounds_stall(monkeypatch):
    rows, links = regions(2)
    model = MeTaGRegressor(1 / N_TASKS, task_graph=links)
    optimum = model.fit(*rows).objective_
    monkeypatch.setattr(contraction, "N_SWEEPS", 0)
    assert model.fit(*rows).objective_ == pytest.approx(optimum, rel=2e-6)


def test_the_gap_is_true_after_any_round():
    rows, links = regions(3)
    model = MeTaGRegressor(1 / N_TASKS, task_graph=links)
    optimum = model.fit(*rows).objective_
    for max_iter in (1, 2):
        with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
            model.set_params(max_iter=max_iter).fit(*rows)
        assert model.objective_ - model.dual_gap_ <= optimum


def test_dual_ascent_is_the_prox_of_a_chain():
    chain = TaskGraph(3, np.array([0, 1]), np.array([1, 2]), np.ones(2))
    ascent = DualAscent(chain, np.array([2.0, 1.0]), np.ones(3), 1)
    z = ascent.run(np.array([[0.0], [1.0], [10.0]]), 200)
    assert_allclose(z, [[1], [1], [9]])
    assert_allclose(ascent.net_forces, [[-1], [0], [1]], atol=1e-9)
    assert ascent.is_slack.tolist() == [True, False]
