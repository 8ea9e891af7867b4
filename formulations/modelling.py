"""The three penalties as parts of cvxpy models."""

from typing import Any, NamedTuple

import cvxpy as cp
import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from formulations.graph import PathGraph, on_nodes
from formulations.names import column_names, index_of, plain_labels, positions
from formulations.program import Floats, check_non_negative, numbers


def psi(
    graph: PathGraph, w: cp.Expression | ArrayLike, *, size: float = 1.0
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The convex path penalty: the cost of a flow that passes at least ``|w_j|`` through node j.

    The least value that the constraints allow is psi(w). So the value may be minimised or bounded
    from above, like any convex function, as long as the constraints go into the same problem.

    Parameters
    ----------
    graph : PathGraph
    w : cvxpy.Expression of shape (n_nodes,) or (n_rows, n_nodes)
        Affine, or convex and non-negative. The rows of a matrix have their penalties added up.
    size : float
        Roughly the largest ``|w_j|``. It scales the flow for the solver and changes no value.

    Returns
    -------
    value : cvxpy.Expression
    constraints : list of cvxpy.Constraint

    References
    ----------
    J. Mairal and B. Yu. Path coding penalties for directed acyclic graphs. NIPS Workshop on
    Optimization for Machine Learning, 2011. Proposition 2.

    Examples
    --------
    >>> chain, w = PathGraph([(0, 1), (1, 2)], 3, gamma=2), cp.Variable(3)
    >>> value, constraints = psi(chain, w)
    >>> best = cp.Problem(cp.Maximize(cp.sum(w)), [value <= 5, *constraints]).solve(cp.HIGHS)
    >>> w.value.round(6)
    array([1., 1., 1.])
    """
    w = _on_nodes(graph, w)
    if not 0 < numbers("size", size) < np.inf:
        raise ValueError(f"size must be positive and finite, got {size!r}.")
    prices = graph.prices[graph.coverable]
    f = cover(graph, w, size, size * (np.median(prices) or prices.max() or 1.0))
    return f.cost, f.constraints


def phi(
    graph: PathGraph, w: cp.Expression | ArrayLike, bound: ArrayLike
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The non-convex path penalty: the cost of paths that cover the non-zero entries of w.

    It is used as `psi` is, but brings boolean variables. HiGHS solves the result if all else is
    linear; a quadratic loss needs a solver such as SCIP or Gurobi.

    Parameters
    ----------
    graph : PathGraph
    w : cvxpy.Expression of shape (n_nodes,) or (n_rows, n_nodes)
        Affine, or convex and non-negative. The rows of a matrix have their penalties added up.
    bound : float or array-like
        The constraints include ``|w| <= bound``. Keep it tight: a solver takes entries below
        about 1e-6 of it for zero.

    Returns
    -------
    value : cvxpy.Expression
    constraints : list of cvxpy.Constraint

    References
    ----------
    J. Mairal and B. Yu. Path coding penalties for directed acyclic graphs. NIPS Workshop on
    Optimization for Machine Learning, 2011. Proposition 1.

    Examples
    --------
    >>> chain, w = PathGraph([(0, 1), (1, 2)], 3, gamma=2), cp.Variable(3)
    >>> value, constraints = phi(chain, w, bound=10)
    >>> fit = cp.Minimize(cp.norm1(w - [6, 5, 0.5]) + value)
    >>> best = cp.Problem(fit, constraints).solve(cp.HIGHS)
    >>> w.value.round(6) + 0
    array([6., 5., 0.])
    """
    w, bound = _on_nodes(graph, w), numbers("bound", on_nodes(graph, "bound", bound))
    if bound.shape not in ((), w.shape[-1:], w.shape):
        raise ValueError(f"bound has shape {bound.shape}, expected a number or {w.shape}.")
    if not np.all((bound > 0) & (bound < np.inf)):
        raise ValueError("bound must be positive and finite.")
    support = cp.Variable(w.shape, boolean=True)
    value, constraints = psi(graph, support)  # Cheapest flows for whole demands are whole.
    return value, [*constraints, cp.abs(w) / np.broadcast_to(bound, w.shape) <= support]


def fusion(W: cp.Expression | ArrayLike, task_graph: Any = None) -> cp.Expression:
    """The penalty that makes tasks equal: the sum over pairs i < j of ``a_ij ||w_i - w_j||``.

    Parameters
    ----------
    W : cvxpy.Expression of shape (n_tasks, n_features)
        Affine.
    task_graph : array-like, sparse matrix, data frame or networkx.Graph, optional
        The symmetric weights a_ij, in the order of the rows of W; by default all are one. Labels
        are matched to the index of W if it has one, and otherwise to its rows in sorted order.

    Returns
    -------
    cvxpy.Expression

    References
    ----------
    L. Han and Y. Zhang. Learning multi-level task groups in multi-task learning. AAAI, 2015.
    Equation (6).

    Examples
    --------
    >>> float(fusion([[0, 0], [0, 0], [3, 4]]).value)
    10.0
    """
    tasks, W = index_of(W), _expression(W)
    if W.ndim != 2:
        raise ValueError(f"W has shape {W.shape}, expected (n_tasks, n_features).")
    i, j, weights = task_pairs(W.shape[0], task_matrix(task_graph, tasks))
    if not len(weights):
        return cp.Constant(0.0)
    # Inside the norm, a weight leaves each cone in the units of the objective.
    return cp.sum(cp.norm(sparse.diags_array(weights) @ (W[i] - W[j]), axis=1))


def task_matrix(task_graph: Any, tasks: list[Any] | None) -> Any:
    """Put a labelled graph's weights into the order of `tasks`, or else into sorted order."""
    if isinstance(task_graph, nx.Graph):
        tails = heads = plain_labels(list(task_graph))
        weights = nx.to_scipy_sparse_array(task_graph, dtype=float)
    elif (columns := column_names(task_graph)) is not None:
        # A frame without an index has its rows in the order of its columns.
        heads, tails = columns, index_of(task_graph) or columns
        weights = sparse.csr_array(numbers("task_graph", task_graph))
        if tasks is None and tails != sorted(tails):
            raise ValueError("task_graph has labels, but the rows of W have none: sort the graph.")
    else:
        return task_graph
    what, wanted = "The labels of task_graph", sorted(tails) if tasks is None else tasks
    rows, cols = (positions(what, labels, wanted, spare=True) for labels in (tails, heads))
    return weights[rows][:, cols]


def task_pairs(m: int, task_graph: Any) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The pairs i < j of positive weight in a matrix, and their weights."""
    a = sparse.csr_array(np.ones((m, m)) if task_graph is None else task_graph, dtype=float)
    check_non_negative(task_graph=a.data)
    if a.shape != (m, m) or not np.isfinite(a.data).all() or (abs(a - a.T) > 1e-9 * a).nnz:
        raise ValueError(f"task_graph must be a finite symmetric matrix of shape ({m}, {m}).")
    return sparse.find(sparse.triu(a, k=1))


class Flow(NamedTuple):
    """A variable f on the arcs of E', its cost, and the constraints on it."""

    amounts: cp.Expression
    cost: cp.Expression
    constraints: list[cp.Constraint]


def cover(graph: PathGraph, w: cp.Expression, size: float, budget: float) -> Flow:
    """Proposition 2: a flow f with s_j(f) >= |w_j|, or one for each row of w.

    `size` and `budget` are roughly the largest |w_j| and the cost at the optimum. Measuring each
    arc and node in its `flow_units` keeps all variables, coefficients and multipliers below about
    one, so that a residual of 1e-10 is worth no more than that share of the budget.
    """
    arcs, on_a_path = graph.arcs, graph.coverable
    variable = cp.Variable((*w.shape[:-1], len(arcs.costs)), nonneg=True)
    f = variable @ sparse.diags_array(flow_units(arcs.prices, size, budget))
    per_unit = sparse.diags_array(1 / flow_units(graph.prices, size, budget), format="csr")
    covered = per_unit[on_a_path]
    through, demand = f @ (covered @ arcs.enters).T, w @ covered.T
    constraints = [through == f @ (covered @ arcs.leaves).T, demand <= through]
    if not w.is_nonneg():
        constraints.append(-demand <= through)
    if not on_a_path.all():
        stranded = w @ per_unit[~on_a_path].T
        constraints.append(stranded <= 0 if w.is_nonneg() else stranded == 0)
    return Flow(f, cp.sum(f @ arcs.costs), constraints)


def flow_units(prices: Floats, size: float, budget: float) -> Floats:
    """The most flow that is needed or affordable at each price."""
    priced = (prices > 0) & (prices < np.inf)
    return np.minimum(size, np.divide(budget, prices, np.full(len(prices), size), where=priced))


def _on_nodes(graph: PathGraph, w: cp.Expression | ArrayLike) -> cp.Expression:
    w = _expression(on_nodes(graph, "w", w))
    if w.ndim not in (1, 2) or w.shape[-1] != graph.n_nodes:
        raise ValueError(
            f"w has shape {w.shape}, expected ({graph.n_nodes},) or (n_rows, {graph.n_nodes})."
        )
    return w


def _expression(values: cp.Expression | ArrayLike) -> cp.Expression:
    # cvxpy would read nested lists column by column.
    return values if isinstance(values, cp.Expression) else cp.Constant(numbers("w", values))
