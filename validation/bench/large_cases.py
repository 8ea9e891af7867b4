"""The large problems. Each builds its data and returns the work to time and a check of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastpath import DAG, MeTaGRegressor, PathCodingRegressor, PathPenalty, TaskTreeRegressor
from fastpath._shared.arrays import Floats
from validation import datasets
from validation.bench import workloads
from validation.bench.fit_checks import metag_error, psi_error
from validation.bench.path_checks import PathChecker
from validation.bench.penalties import GAMMA, LEVELS, signal
from validation.bench.report import FIT_TOL, PROX_TOL
from validation.datasets.public import Folder


class Case(NamedTuple):
    """`check` takes what `solve` returned, and gives its relative error and a description."""

    input_bytes: int
    solve: Callable[[], Any]
    check: Callable[[Any], tuple[float, str]]
    tol: float


def all_pairs(strength: float, n_tasks: int) -> Case:
    """Tasks of 100 rows and 50 features, of which a tenth differ. alpha is `strength` / tasks^2."""
    random, differs = np.random.default_rng(0), np.arange(n_tasks) % 10 == 0
    coef = random.standard_normal(50) + differs[:, None] * random.standard_normal((n_tasks, 50))
    rows = datasets.draw_rows(coef, 100, 1.0, random)
    return _metag_case(rows, strength / n_tasks**2)


def neighbours(strength: float, n_tasks: int) -> Case:
    """Tasks of 15 rows and 10 features on a map of nine regions, each linked to its ten nearest."""
    random = np.random.default_rng(0)
    places = random.random((n_tasks, 2))
    regions = (3 * places).astype(int) @ [3, 1]
    rows = datasets.draw_rows(random.standard_normal((9, 10))[regions], 15, 1.0, random)
    graph = workloads.neighbour_graph(places)
    return _metag_case(rows, strength / n_tasks, graph)


def many_rows(n_rows: int) -> Case:
    """100 tasks with 20 features, their rows interleaved."""
    random = np.random.default_rng(0)
    X, tasks = random.standard_normal((n_rows, 20)), random.integers(100, size=n_rows)
    y = X @ random.standard_normal(20) + X[:, 0] * (tasks % 10) + random.standard_normal(n_rows)
    return _metag_case(datasets.TaskRows(X, y, tasks), 1e-5)


def many_features(n_features: int) -> Case:
    """100 tasks of 30 rows each."""
    return _metag_case(datasets.clustered_tasks(100, 30, n_features), 1e-3)


def large_tree(n_tasks: int) -> Case:
    """Tasks of 20 rows and 5 features, in ten groups. The gap is the model's own."""
    rows = datasets.clustered_tasks(n_tasks, 20, 5)

    def check(tree: TaskTreeRegressor) -> tuple[float, str]:
        sizes = ", ".join(f"{size:,}" for size in tree.groups_.max(axis=1) + 1)
        return tree.dual_gap_ / tree.objective_, f"groups by level: {sizes}"

    return Case(rows.X.nbytes, lambda: TaskTreeRegressor().fit(*rows), check, FIT_TOL)


def large_prox(convex: bool, n_nodes: int) -> Case:
    """A scale-free graph with five arcs a node, at about 1% non-zeros."""
    return _prox_case(datasets.large_scale_free_dag(n_nodes), convex, LEVELS[0].alpha(convex))


def chain_prox(convex: bool, n_nodes: int) -> Case:
    """A chain, at the alpha that keeps most of it."""
    return _prox_case(
        datasets.chain_dag(n_nodes), convex, workloads.DENSE_CHAIN_ALPHA if convex else 0.35
    )


def grid_prox(side: int) -> Case:
    """A square grid, at an alpha that keeps nine tenths of it."""
    return _prox_case(DAG.grid(side, side), True, workloads.DENSE_GRID_ALPHA)


def dense_fit(side: int) -> Case:
    """Least squares with psi on a square grid, at an alpha that lets much of the noise in."""
    X, y, dag = workloads.dense_solution(side)
    return _psi_case(X, y, PathCodingRegressor(dag, workloads.DENSE_ALPHA, GAMMA))


def ontology_fit(folder: Folder, n_rows: int) -> Case:
    """Least squares with psi on the Gene Ontology. Rows have 1% of the terms; 30 paths matter."""
    dag, random = datasets.load_dag(folder, "gene_ontology"), np.random.default_rng(0)
    X = sparse.csr_array(
        sparse.random(n_rows, dag.n_nodes, 0.01, random_state=random, data_rvs=np.ones)
    )
    parent, coef = np.arange(dag.n_nodes), np.zeros(dag.n_nodes)
    parent[dag.edges[:, 1]] = dag.edges[:, 0]
    terms = random.choice(dag.n_nodes, 30)
    for _ in range(5):
        coef[terms], terms = 1.0, parent[terms]
    y = X @ coef + 0.5 * random.standard_normal(n_rows)
    model = PathCodingRegressor(dag, gamma=GAMMA)
    return _psi_case(X, y, model.set_params(alpha=0.25 * model.alpha_max(X, y)))


def _psi_case(X: Any, y: Floats, model: Any) -> Case:
    def check(model: Any) -> tuple[float, str]:
        solution = model.alpha, model.coef_, model.intercept_
        error = psi_error(PathChecker(model.dag, GAMMA), X, y, "squared", *solution)
        return error, f"{np.count_nonzero(model.coef_):,} non-zeros"

    return Case(X.data.nbytes, lambda: model.fit(X, y), check, FIT_TOL)


def _metag_case(rows: datasets.TaskRows, alpha: float, graph: Any = None) -> Case:
    def solve() -> MeTaGRegressor:
        return MeTaGRegressor(alpha, n_levels=1, task_graph=graph, tol=FIT_TOL).fit(*rows)

    def check(model: MeTaGRegressor) -> tuple[float, str]:
        return metag_error(rows, model), f"{model.groups_[-1].max() + 1:,} groups"

    return Case(rows.X.nbytes, solve, check, FIT_TOL)


def _prox_case(dag: DAG, convex: bool, alpha: float) -> Case:
    u = signal(dag)

    def solve() -> Floats:
        return PathPenalty(dag, GAMMA, convex).prox(u, alpha)

    def check(w: Floats) -> tuple[float, str]:
        error = PathChecker(dag, GAMMA).prox_error(u, w, alpha, convex)
        return error, f"{np.mean(w != 0):.1%} non-zeros"

    return Case(dag.edges.nbytes, solve, check, PROX_TOL)
