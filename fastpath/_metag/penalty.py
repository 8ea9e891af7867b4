"""The penalty that fuses tasks, for other optimisers."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from numpy.typing import ArrayLike

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.fusion.task_graphs import read_task_graph
from fastpath._metag.problem import FusionProblem
from fastpath._metag.state import equal_rows
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_finite, check_magnitude, check_number
from fastpath._shared.inputs.labels import objects
from fastpath._shared.inputs.table import is_networkx
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Squared
from fastpath._shared.problem import Penalty

BALANCED = 1e-12  # Rows whose sum is this share of their sizes cancel but for rounding.


class FusionPenalty(Penalty):
    """The penalty of Han and Zhang on a matrix W with a row w_i for each task::

        sum_{i<j} c_ij ||w_i - w_j||

    Its prox makes the rows of similar tasks exactly equal. Threads may share a penalty.

    Parameters
    ----------
    task_graph : array-like, sparse matrix, data frame or networkx graph, optional
        Symmetric, non-negative weights c_ij; by default all 1. A matrix is in the order of the
        rows of W. A frame or a graph is matched by label to the index of a pandas W; the rows of
        any other W are the tasks 0, 1, 2 and so on.

    References
    ----------
    L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI 2015.

    Examples
    --------
    >>> from fastpath import FusionPenalty
    >>> fusion = FusionPenalty()
    >>> fusion.value([[0, 0], [3, 4]])
    5.0
    >>> fusion.prox([[0.0], [1.0], [10.0]], alpha=1).round(6)
    array([[1.5],
           [1.5],
           [8. ]])
    """

    def __init__(self, task_graph: Any = None) -> None:
        self._task_graph = copy.deepcopy(task_graph)
        self._last_read: tuple[list[Any], TaskGraph] | None = None  # Optimisers repeat their tasks.

    def __repr__(self) -> str:
        return f"FusionPenalty({'' if self._task_graph is None else '<task graph>'})"

    def value(self, W: ArrayLike) -> float:
        """The penalty of `W`, of shape (n_tasks, n_features)."""
        points, graph = self._read("W", W)
        return float(graph.weights @ graph.lengths(points))

    def prox(self, U: ArrayLike, alpha: float | Floats, *, tol: float = 1e-10) -> Floats:
        """Minimise ``0.5 * ||U - W||^2 + alpha * value(W)`` over W.

        Parameters
        ----------
        U : array of shape (n_tasks, n_features)
        alpha : float
            The weight of the penalty, at least 0. An array of one number will do.
        tol : float, default=1e-10
            The largest duality gap, relative to the objective, that is accepted without a
            `ConvergenceWarning`.

        Returns
        -------
        W : ndarray of the shape of `U`
            The rows of fused tasks are exactly equal.
        """
        points, graph = self._read("U", U)
        number = alpha.item() if isinstance(alpha, np.ndarray) and alpha.size == 1 else alpha
        alpha, tol = check_number("alpha", number), check_number("tol", tol, strict=True)
        if not (alpha and graph.lengths(points).any()):
            return points.copy()
        problem, basis, factor = _as_fit(points - (centre := points.mean(axis=0)), graph, tol)
        solution = problem.solve(factor * alpha)
        solution.warn_if_short("The prox of the fusion penalty", tol, range(len(basis)))
        groups = equal_rows(solution.coef)
        firsts = np.unique(groups, return_index=True)[1]
        return (centre + solution.coef[firsts] @ basis)[groups]

    def dual_norm(self, V: ArrayLike) -> float:
        """The least alpha at which ``prox(V, alpha)`` is zero, from above and as a rule to 0.01%.

        It is infinite unless the rows of each connected set of tasks sum to zero, since moving
        them together costs nothing.
        """
        points, graph = self._read("V", V)
        pairs = graph.weights > 0
        if (abs(graph.fuse(points, pairs)) > BALANCED * abs(points).max(axis=0)).any():
            return np.inf
        problem, _, factor = _as_fit(points, graph, BALANCED)
        return problem.alpha_max() / factor

    def _read(self, name: str, rows: Any) -> tuple[Floats, TaskGraph]:
        """Check a matrix, and return it with the graph on its rows."""
        points, task_graph = check_finite(name, rows), self._task_graph
        if points.ndim != 2 or not points.size:
            raise ValueError(f"{name} must have shape (n_tasks, n_features), got {points.shape}.")
        check_magnitude(name, points)
        is_labelled = is_networkx(task_graph) or is_into_dataframe(task_graph)
        if is_labelled and len(task_graph) != len(points):
            raise ValueError(
                f"{name} has {len(points)} rows, but task_graph has {len(task_graph)} tasks."
            )
        tasks = list(rows.index if is_pandas_like_dataframe(rows) else range(len(points)))
        if not (known := self._last_read) or known[0] != tasks:
            known = self._last_read = tasks, read_task_graph(task_graph, objects(tasks))
        return points, known[1]


def _as_fit(points: Floats, graph: TaskGraph, tol: float) -> tuple[FusionProblem, Floats, float]:
    """Pose the prox as a fit in which X is the identity, in a basis of the span of `points`.

    The prox lies in that span, so the fit has no more features than tasks. Return also the basis,
    and the factor by which the fit's mean of squares scales alpha.
    """
    basis, triangle = np.linalg.qr(points.T)
    (m, r), targets = triangle.T.shape, triangle.T.ravel()
    data = TaskData(
        np.eye(r), np.tile(np.arange(r), m), targets, np.ones(m * r), r * np.arange(m + 1)
    )
    plain = {"l2": 0.0, "intercept_l2": 0.0, "fit_intercept": False, "standardize": False}
    problem = FusionProblem.pose(
        data, Squared(), graph, level_factors=np.ones(1), tol=tol, max_iter=None, **plain
    )
    return problem, basis.T, 2.0 / (m * r)
