"""What `FusionProblem` offers the estimators and the search."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastpath._metag.fusion.task_graphs import all_pairs
from fastpath._metag.problem import FusionProblem
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Gamma, Huber, Logistic, Poisson, Squared
from fastpath._shared.solution import Stop

LOSSES = [Squared(), Huber(0.3), Logistic(), Poisson(), Gamma()]
UNITS = np.array([1e-3, 1.0, 1e4])


def draw(loss, n_tasks=5, n_rows=20, seed=0):
    random, n = np.random.default_rng(seed), n_tasks * n_rows
    X, tasks = random.standard_normal((n, 3)), np.repeat(np.arange(n_tasks), n_rows)
    z = X[:, 0] * (tasks % 2) + X[:, 2] + 0.3 * tasks + random.logistic(size=n)
    y = {"logistic": 1.0 * (z > 0), "poisson": np.floor(np.exp(z / 2)), "gamma": np.exp(z / 2)}
    bounds = n_rows * np.arange(n_tasks + 1)
    return TaskData(X + 3, np.arange(n), y.get(loss.name, z), random.uniform(1, 2, n), bounds)


def pose(data, loss, **options):
    defaults = {"l2": 0.0, "intercept_l2": 0.0, "fit_intercept": True, "standardize": False}
    fixed = {"level_factors": np.ones(1), "tol": 1e-9, "max_iter": None}
    return FusionProblem.pose(data, loss, all_pairs(data.n_tasks), **fixed | defaults | options)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("intercept_l2", [0.0, 0.2])
@pytest.mark.parametrize("repeats", [[], [1]], ids=["independent", "collinear"])
def test_standardising_is_dividing_the_columns(loss, intercept_l2, repeats):
    data, options = draw(loss), {"l2": 0.01 * (not repeats), "intercept_l2": intercept_l2}
    X = np.c_[data.X * UNITS, 7 * data.X[:, repeats]]
    spreads = np.sqrt(np.cov(X.T, aweights=data.weights, ddof=0).diagonal())
    ours = pose(replace(data, X=X), loss, standardize=True, **options)
    theirs = pose(replace(data, X=X / spreads), loss, **options)
    assert_allclose(ours.spreads, spreads)
    assert ours.alpha_max() == pytest.approx(theirs.alpha_max(), rel=1e-3)
    found, expected = (problem.solve(0.3 * ours.alpha_max()) for problem in (ours, theirs))
    assert found.stop is expected.stop is Stop.CONVERGED
    assert found.objective == pytest.approx(expected.objective, rel=2e-9)
    assert_allclose(found.coef * spreads, expected.coef, atol=1e-3)
    assert_allclose(ours.scores(found), theirs.scores(expected), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("intercept_l2", [0.0, 0.2])
def test_an_offset_along_a_column_moves_its_coefficient(loss, intercept_l2):
    data = draw(loss)
    plain = pose(data, loss, intercept_l2=intercept_l2).solve(0.01)
    moved = pose(replace(data, offset=0.5 * data.X[:, 0]), loss, intercept_l2=intercept_l2)
    assert_allclose(moved.solve(0.01).coef + np.array([0.5, 0, 0]), plain.coef, atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_objective_is_that_of_the_solution(loss):
    data = draw(loss)
    problem = pose(data, loss, l2=0.1, intercept_l2=0.3)
    solution, (row, score, *_) = problem.solve(0.005), problem.anchor
    W, losses = solution.coef, problem.loss.row_losses(problem.scores(solution))
    means = data.task_sums(data.weights * losses) / data.task_sums(data.weights)
    own = (2 if loss.name in ("squared", "huber") else 1) * means + 0.05 * (W**2).sum(axis=1)
    own += 0.15 * (W @ row[0] + solution.intercept - score) ** 2
    penalty = np.linalg.norm(W[:, None] - W, axis=2).sum() / 2
    assert solution.objective == pytest.approx(own.mean() + 0.005 * penalty, rel=1e-12)


def test_a_task_without_rows_gets_the_common_model():
    data = draw(Squared())
    whole, rows = pose(data, Squared(), standardize=True), np.r_[0:15, 40:100]
    solution = whole.on_rows(rows).solve(0.01, whole.solve(0.02))
    rest = pose(data.keep_entries(rows), Squared(), standardize=True).solve(0.01)
    assert_allclose(solution.coef[[0, 2, 3, 4]], rest.coef, atol=1e-4)
    assert_allclose(solution.coef[1], rest.coef.mean(axis=0), atol=1e-4)
    test = np.arange(15, 40)
    errors = (whole.scores(solution)[0] - data.y)[test] ** 2
    expected = np.average(errors, weights=data.weights[test])
    assert whole.held_out(solution, rows, test) == pytest.approx(expected)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_other_options_are_the_problem_posed_anew(loss):
    data, options = draw(loss), {"l2": 0.1, "intercept_l2": 0.5}
    first = pose(data, loss)
    start = first.solve(0.01)
    found = pickle.loads(pickle.dumps(first)).with_options(**options).solve(0.01, start)
    assert found.objective == pytest.approx(pose(data, loss, **options).solve(0.01).objective)
    assert first.with_options(**options).solve(0.01).objective == pytest.approx(found.objective)
    assert first.solve(0.01).objective == pytest.approx(start.objective)


def test_a_solve_is_the_same_after_a_pickle():
    problem = pose(draw(Squared(), n_tasks=12), Squared())
    start = problem.solve(0.00101)
    copy, its_start = pickle.loads(pickle.dumps((problem, start)))
    assert_array_equal(copy.solve(0.001, its_start).coef, problem.solve(0.001, start).coef)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize(("l2", "n_rows"), [(0.1, 20), (0.0, 40), (0.1, 2)])
def test_separate_fits_are_those_of_each_task_alone(loss, l2, n_rows):
    data = draw(loss, 3, n_rows)
    together = pose(data, loss, l2=l2).solve(0.0)
    alone = [pose(data.keep_tasks(np.array([i])), loss, l2=l2).solve(1.0) for i in range(3)]
    assert together.stop is Stop.CONVERGED
    assert together.objective == pytest.approx(np.mean([each.objective for each in alone]))


def test_the_two_ends_are_the_pooled_fit_and_separate_fits():
    data = draw(Squared())
    problem = pose(data, Squared())
    assert_array_equal(problem.solve(np.inf).coef, problem.solve(problem.alpha_max()).coef)
    assert_allclose(problem.solve(0.0).coef, problem.solve(1e-9).coef, atol=1e-6)
