import pickle
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

import formulations
from fastpath import DAG, PathCodingRegressor
from fastpath._metag.fusion.task_graphs import all_pairs
from fastpath._metag.joint.problem import JointProblem
from fastpath._metag.problem import FusionProblem
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Gamma, Huber, Logistic, Poisson, Squared
from fastpath._shared.solution import Stop
from validation.catalogue import Joint

LOSSES = [Squared(), Logistic(), Poisson(), Huber(0.5), Gamma()]
PLAIN = {"l2": 0.0, "intercept_l2": 0.0, "fit_intercept": True, "standardize": False}


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    tasks: np.ndarray
    dag: DAG


def draw(seed, n_tasks=4, n_rows=12, side=4, loss="squared"):
    """Two groups of tasks use the first row of a grid of features."""
    random, tasks = np.random.default_rng(seed), np.arange(n_tasks).repeat(n_rows)
    X, W = random.standard_normal((len(tasks), side**2)), np.zeros((n_tasks, side**2))
    W[:, :4] = 0.7 * random.choice([-1, 1], (2, 4))[np.arange(n_tasks) % 2]
    z = np.vecdot(X, W[tasks]) + 0.5 * random.standard_normal(len(tasks))
    y = {"logistic": 1.0 * (z > 0), "poisson": np.floor(np.exp(z)), "gamma": np.exp(z)}.get(loss, z)
    return Rows(X, y, tasks, DAG.grid(side, side))


def pose(rows, loss=LOSSES[0], graph=None, offset=None, kind=JointProblem, **options):
    bounds, n = np.append(0, np.bincount(rows.tasks).cumsum()), len(rows.y)
    data = TaskData(rows.X, np.arange(n), rows.y, np.ones(n), bounds, offset)
    options = PLAIN | {"level_factors": np.ones(1), "tol": 1e-8, "max_iter": None} | options
    if kind is JointProblem:
        options = {"dag": rows.dag, "feature_alpha": 0.03} | options
    return kind.pose(data, loss, graph or all_pairs(data.n_tasks), **options)


def oracle(rows, alpha, problem, **options):
    graph = formulations.PathGraph(rows.dag.edges, rows.dag.n_nodes, problem.gamma)
    options |= {name: getattr(problem, name) for name in (*PLAIN, "feature_alpha")}
    program = formulations.metag(*rows[:3], alpha, n_levels=1, feature_graph=graph, **options)
    return program.solve().objective


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
@pytest.mark.parametrize(
    "options", [{}, {"l2": 0.1, "intercept_l2": 0.3, "standardize": True}], ids=["plain", "all"]
)
def test_the_gap_brackets_the_oracle(loss, options):
    rows = draw(0, loss=loss.name)
    offset = np.sin(np.arange(len(rows.y))) if options else None
    problem = pose(rows, loss, offset=offset, **options)
    best = oracle(
        rows, 0.02, problem, loss=loss if loss.name == "huber" else loss.name, offset=offset
    )
    assert problem.solve(0.02).objective == pytest.approx(best, rel=1e-6)
    rough = problem.with_options(max_iter=1).solve(0.02)
    assert rough.stop is Stop.OUT_OF_STEPS
    assert rough.objective - rough.gap <= best <= rough.objective * (1 + 1e-7)


def test_many_rows_on_a_graph_in_pieces():
    rows, pairs = draw(1, n_tasks=6, n_rows=100, side=3), all_pairs(6)
    graph = pairs.keep_pairs((pairs.tails == pairs.heads + 2) & (pairs.tails < 5))
    weights = np.zeros((6, 6))
    weights[graph.heads, graph.tails] = weights[graph.tails, graph.heads] = 1
    problem = pose(rows, graph=graph, fit_intercept=False)
    for alpha in (0.0, 0.05):
        best = oracle(rows, alpha, problem, task_graph=weights)
        assert problem.solve(alpha).objective == pytest.approx(best, rel=1e-6)


def test_it_reduces_to_problem_three():
    rows = draw(2, n_rows=30)
    fusion = pose(rows, kind=FusionProblem).solve(0.05)
    np.testing.assert_array_equal(pose(rows, feature_alpha=0.0).solve(0.05).coef, fusion.coef)
    np.testing.assert_allclose(
        pose(rows, feature_alpha=1e-6).solve(0.05).coef, fusion.coef, atol=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_fused_tasks_are_path_coding_with_the_same_zeros(seed):
    rows = draw(seed, side=12)
    problem = pose(rows, fit_intercept=False, feature_alpha=0.08, tol=1e-6)
    # MeTaG's squared loss has no half.
    psi = PathCodingRegressor(rows.dag, alpha=0.04, fit_intercept=False, tol=1e-10).fit(*rows[:2])
    for alpha in (problem.alpha_max(), np.inf):
        coef = problem.solve(alpha).coef
        assert (coef == coef[0]).all()
        np.testing.assert_allclose(coef[0], psi.coef_, atol=1e-3)
        np.testing.assert_array_equal(coef[0] != 0, psi.coef_ != 0)


def test_with_no_graph_and_no_fusion_it_is_the_multi_task_lasso():
    random = np.random.default_rng(3)
    X = random.standard_normal((20, 30))
    Y = X[:, :3] @ random.standard_normal((3, 4)) + random.standard_normal((20, 4))
    rows = Rows(np.tile(X, (4, 1)), Y.T.ravel(), np.arange(4).repeat(20), None)
    coef = pose(rows, feature_alpha=0.5, gamma=7.0).solve(0.0).coef
    lasso = MultiTaskLasso(0.5 * np.sqrt(4) / 2, tol=1e-12).fit(X, Y)
    np.testing.assert_allclose(coef, lasso.coef_, atol=1e-5)
    np.testing.assert_array_equal(coef != 0, lasso.coef_ != 0)


def test_columns_outside_the_graph_are_paths_of_their_own():
    rows = draw(4)
    columns = np.array([3, 1, 2, 9])
    part = pose(rows, dag=DAG.grid(1, 4), node_columns=columns).solve(0.02)
    whole = pose(rows, dag=DAG.from_edges([(3, 1), (1, 2), (2, 9)], 16)).solve(0.02)
    np.testing.assert_allclose(part.coef, whole.coef, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
def test_feature_alpha_max_is_sharp(loss):
    problem = pose(draw(5, loss=loss.name), loss)
    top = problem.feature_alpha_max()
    assert not problem.with_options(feature_alpha=top).solve(0.0).coef.any()
    assert problem.with_options(feature_alpha=0.99 * top).solve(0.0).coef.any()


@pytest.mark.parametrize("seed", range(15))
def test_raw_units_and_any_start_reach_one_optimum(seed):
    random, loss = np.random.default_rng(seed), LOSSES[seed % 5]
    rows = draw(seed, random.choice([1, 3, 8]), random.choice([4, 20]), loss=loss.name)
    X = (rows.X + 5) * 10 ** random.uniform(-2, 2, 16)
    X[:, -1] = 7.0
    problem = pose(rows._replace(X=X), loss, tol=1e-6, l2=random.choice([0, 0.1]))
    share, alpha = 10 ** random.uniform(-2, -0.3, 2)
    problem = problem.with_options(feature_alpha=share * problem.feature_alpha_max() or 1.0)
    other = problem.with_options(gamma=1.0).on_rows(np.arange(2, len(X))).solve(10 * alpha)
    cold, warm = problem.solve(alpha), pickle.loads(pickle.dumps(problem)).solve(alpha, other)
    assert cold.stop is warm.stop is Stop.CONVERGED
    assert abs(cold.objective - warm.objective) <= max(cold.gap, warm.gap) + 1e-14


def test_a_fold_that_loses_a_task_gives_it_the_common_model():
    problem = pose(draw(6))
    solution = problem.on_rows(np.arange(12, 48)).solve(0.02, problem.solve(0.02))
    np.testing.assert_allclose(solution.coef[0], solution.coef[1:].mean(axis=0))


def test_wide_data_forms_no_square_matrix():
    problem = pose(draw(7, side=60), feature_alpha=0.15, tol=1e-6)
    problem.with_options(max_iter=1).solve(0.02)  # Loads the kernels.
    tracemalloc.start()
    solution = problem.solve(0.02)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.stop is Stop.CONVERGED
    assert solution.coef.any()
    assert peak < 3600**2


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
def test_a_column_in_huge_units_is_as_good_as_free(loss):
    rows = draw(8, n_rows=30, loss=loss.name)
    large, huge = (
        pose(rows._replace(X=rows.X * np.append(unit, np.ones(15))), loss, tol=1e-6).solve(0.02)
        for unit in (1e7, 1e11)
    )
    assert large.stop is huge.stop is Stop.CONVERGED
    assert huge.objective == pytest.approx(large.objective, rel=2e-6)


def test_fused_tasks_whose_gradients_differ_only_by_rounding():
    shape = {"n_tasks": 6, "n_features": 9, "rows": (1, 4), "shared": True, "n_levels": 2}
    data = {"design": "correlated", "loss": "labels", "x_scale": 1e-4, "counts": 3000.0}
    model = {"strength": 0.01, "l2": 0.01, "fit_intercept": False, "standardize": True}
    paths = {"feature_graph": "complete", "feature_strength": 0.99, "gamma": 0.0}
    recipe = Joint(seed=224935, route="warm", plain_alpha=False, **shape, **data, **model, **paths)
    assert (report := recipe.build().check()).ok, report


def test_steps_that_diverge_on_huge_columns_end_with_the_way_out():
    shape = {"n_tasks": 40, "n_features": 5, "rows": (3, 3), "n_levels": 2}
    data = {"design": "binary", "x_scale": 1e8, "units": "pair"}
    model = {"strength": 1e-3, "l2": 0.01, "fit_intercept": False, "intercept_l2": 1e-3}
    paths = {"feature_graph": "chain", "feature_strength": 2.0, "gamma": 0.0}
    fit, warned = Joint(seed=530236, **shape, **data, **model, **paths).build().solve_and_listen()
    assert ["standardize=True" in text for text in warned] == [True]
    assert np.isfinite(fit.coef_).all()
