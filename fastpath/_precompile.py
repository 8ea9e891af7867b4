"""Compiling the kernels ahead of time, by solving one small problem of each kind."""

import numpy as np
from scipy import sparse

from fastpath._metag.estimators import MeTaGRegressor
from fastpath._metag.solvers.contraction import LEAST_TASKS
from fastpath._pathcoding.cv import PathCodingClassifierCV
from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.denoise import denoise_image
from fastpath._pathcoding.estimators import PathCodingRegressor
from fastpath._pathcoding.penalty import PathPenalty
from fastpath._pathcoding.survival.estimators import PathCodingCox
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_choice
from fastpath._tasktree.estimators import TaskTreeClassifier, TaskTreeRegressor

N_TASKS = 6


def precompile(*models: str) -> None:
    """Compile the kernels now and cache them on disk, as a container build might.

    Without this, each kernel is compiled when it is first used. The cache lies beside the
    package, or in the folder that `NUMBA_CACHE_DIR` names. It is specific to the processor
    model unless `NUMBA_CPU_NAME=generic` is set both here and where it is used.

    Parameters
    ----------
    *models : {"metag", "tasktree", "pathcoding", "joint"}
        The models to compile. By default, all. "joint" is MeTaG with `feature_alpha`.
    """
    exercises = {
        "metag": _metag,
        "tasktree": _task_tree,
        "pathcoding": _path_coding,
        "joint": _joint,
    }
    for name in [check_choice("each model", name, exercises) for name in models] or exercises:
        exercises[name]()


def _tasks(n_rows: int, n_features: int, n_tasks: int = N_TASKS) -> tuple[Floats, Floats, Ints]:
    """Two groups of tasks, with `n_rows` each."""
    random, tasks = np.random.default_rng(0), np.arange(n_tasks * n_rows) % n_tasks
    X = random.standard_normal((len(tasks), n_features))
    return X, X[np.arange(len(X)), -(tasks % 2)] + 0.3 * random.standard_normal(len(X)), tasks


def _metag() -> None:
    import networkx as nx

    # All pairs are swept along their tails if features are few. Small tasks need a rotation.
    for X, y, tasks in (_tasks(20, 1), _tasks(2, 12)):
        MeTaGRegressor(0.01).fit(X, y, tasks)
    X, y, tasks = _tasks(10, 2, LEAST_TASKS)
    MeTaGRegressor(task_graph=nx.cycle_graph(LEAST_TASKS)).fit_path(X, y, tasks, alphas=3, eps=0.1)


def _joint() -> None:
    MeTaGRegressor(feature_graph=DAG.grid(1, 3)).fit(*_tasks(20, 3))


def _task_tree() -> None:
    X, y, tasks = _tasks(20, 3)
    TaskTreeRegressor(3).fit(X, y, tasks)
    TaskTreeClassifier().fit(X, y > 0, tasks)


def _path_coding() -> None:
    X, y, _ = _tasks(10, 4)
    dag = DAG.from_edges([(3, 0), (0, 1), (1, 2)])  # Out of order, so that it must be sorted.
    for convex in (True, False):
        PathPenalty(dag, convex=convex).prox(X, 0.1)
        PathCodingRegressor(dag, convex=convex).fit_path(X, y, alphas=4)
        PathCodingClassifierCV(dag, convex=convex, gammas=4, alphas=4).fit(X, y > 0)
    PathCodingCox(dag, 0.01).fit(X, np.rec.fromarrays([X[:, 0] > 0, np.exp(y)]))
    # So many non-zeros are found by descent, and so deep a flow starts from an estimate.
    thin = sparse.random_array((600, 900), density=0.02, random_state=0)
    for gamma in (0, 1):
        PathCodingRegressor(DAG.grid(30, 30), 1e-4, gamma, tol=0.01).fit(thin, np.sin(range(600)))
    PathPenalty(DAG.grid(1, 30_000)).prox(np.sin(range(30_000)), 0.1)
    denoise_image(X.reshape(15, 16), 1.0, n_jobs=1)
