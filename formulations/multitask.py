"""Problem (3) of Han & Zhang, with all H component matrices."""

from collections.abc import Sequence
from dataclasses import replace

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from formulations.basis import unit_basis
from formulations.graph import PathGraph, node_columns
from formulations.losses import HuberLoss, Rows, training_rows
from formulations.modelling import cover, fusion, task_matrix, task_pairs
from formulations.names import check_row_order, number_labels
from formulations.pooled import pooled_score
from formulations.program import Floats, Program, check_non_negative, finite_array


def metag(
    X: ArrayLike,
    y: ArrayLike,
    tasks: ArrayLike,
    alpha: float,
    *,
    n_levels: int = 3,
    level_ratio: float = 1.2,
    fit_intercept: bool = True,
    l2: float = 0.0,
    task_graph: ArrayLike | None = None,
    loss: str | HuberLoss = "squared",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept_l2: float = 0.0,
    standardize: bool = False,
    feature_graph: PathGraph | None = None,
    feature_alpha: float = 0.0,
) -> Program:
    """Minimise problem (3) over W_1, ..., W_H, with w_i = sum_h w_hi::

        1/m sum_i 1/n_i ||y_i - X_i w_i - b_i||^2 + sum_h lambda_h sum_{i<j} a_ij ||w_hi - w_hj||
            + l2/(2m) sum_i ||w_i||^2 + intercept_l2/(2m) sum_i (s_i - c)^2 + feature_alpha psi(r)

    where lambda_h = alpha / level_ratio**(h - 1), s_i is task i's score at the weighted mean row of
    X, c is that score for one model fitted to all rows, and r_j is the root mean square of feature
    j's coefficients. The paper has a_ij = 1, b = 0, and none of the second line.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    tasks : array-like of shape (n_rows,)
        Each row's task. Tasks are numbered in sorted order.
    alpha : float
    n_levels : int
    level_ratio : float
    fit_intercept : bool
    l2 : float
    task_graph : array-like, sparse matrix, data frame or networkx.Graph, optional
        The symmetric weights a_ij. Labels are matched to those of the tasks.
    loss : {"squared", "logistic", "poisson", "gamma"} or fastpath.Huber
        The log loss, for y of 0 or 1, half the Poisson or Gamma deviance, or twice Huber's loss can
        take the place of each squared residual. Without `intercept_l2`, a task with one class, or
        with no count above zero, has an infinite intercept.
    sample_weight : array-like of shape (n_rows,), optional
        Each task's mean loss is weighted by these.
    offset : array-like of shape (n_rows,), optional
        Added to the scores. For counts, the log of each row's exposure.
    intercept_l2 : float
        It has no effect without `fit_intercept`.
    standardize : bool
        Whether the penalties act on each coefficient times its column's weighted standard deviation
        over all rows, or root mean square if there is no intercept. Results stay in X's units.
    feature_graph : PathGraph, optional
        The graph of psi, with a node for each column. Without one, psi(r) is the sum of r.
    feature_alpha : float

    Returns
    -------
    Program
        With "coef" (n_tasks, n_features), "intercept" (n_tasks,) and "components"
        (n_levels, n_tasks, n_features). Tasks are rows, where the paper has columns.
    """
    check_non_negative(alpha=alpha, l2=l2, intercept_l2=intercept_l2, feature_alpha=feature_alpha)
    if n_levels < 1 or not level_ratio > 0:
        raise ValueError("n_levels and level_ratio must be positive.")
    rows = _task_rows(
        X,
        y,
        tasks,
        loss,
        sample_weight,
        centre=fit_intercept,
        offset=offset,
        standardize=standardize,
    )
    if fit_intercept and loss in ("logistic", "poisson") and intercept_l2 == 0:
        rows = _settle_infinite_intercepts(rows)
    m, d = rows.x_means.shape
    task_graph = task_matrix(task_graph, number_labels("tasks", tasks)[0])
    ridge = np.sqrt(l2 / (m * rows.unit)) * rows.coef_unit
    lambdas = alpha / level_ratio ** np.arange(n_levels) * rows.coef_unit / rows.unit
    feature_weight, prices = feature_alpha * rows.coef_unit / rows.unit, np.ones(d)
    if feature_graph is not None:
        prices[columns := node_columns(feature_graph, X, d)] = feature_graph.prices
    # What a unit of one task's coefficient costs, apart from the fusion penalty.
    costs = np.hypot(ridge, feature_weight * prices / np.sqrt(m) if feature_alpha else np.zeros(d))
    links = _links(m, task_graph)
    components, scores = zip(
        *(_level(rows, links, weight, costs) for weight in lambdas), strict=True
    )

    b = cp.Variable(m) if fit_intercept else cp.Constant(np.zeros(m))
    cost = rows.loss(cp.multiply(rows.weights > 0, sum(scores) + b[rows.task])[:, None])
    for lambda_h, W_h in zip(lambdas, components, strict=True):
        cost += fusion(lambda_h * W_h, task_graph) if lambda_h > 0 else 0.0
    W = cp.sum(list(components))  # Equation (2).
    if l2 > 0:
        cost += cp.sum_squares(ridge * W) / 2
    if intercept_l2 > 0 and fit_intercept:
        totals = np.bincount(rows.task, rows.given_weights)
        c = pooled_score(X, y, loss, l2, sample_weight, offset, standardize)
        cost += cp.sum_squares(
            np.sqrt(intercept_l2 / (2 * m * rows.unit)) * (_at_mean_row(rows, totals, W, b) - c)
        )
    constraints: list[cp.Constraint] = []
    if feature_alpha > 0 and feature_graph is None:
        cost += cp.sum(cp.norm(feature_weight / np.sqrt(m) * W, axis=0))
    elif feature_alpha > 0 and feature_graph is not None:
        # Each r_j is measured against the size at which it moves the objective by about one.
        spreads = np.sqrt(rows.weights @ rows.X**2 + m * costs**2)[columns]
        sizes = 1 / np.where((spreads > 0) & (spreads < np.inf), spreads, 1.0)
        r = cp.Variable(d, nonneg=True)
        f = cover(feature_graph, cp.multiply(sizes, r), sizes.max(), 1 / feature_weight)
        scaled = W[:, columns] @ sparse.diags_array(1 / (sizes * np.sqrt(m)))
        cost += feature_weight * f.cost
        constraints += [cp.norm(scaled, axis=0) <= r, *f.constraints]
    return Program(cost, constraints, _expressions(rows, components, b), rows.unit)


def _settle_infinite_intercepts(rows: Rows) -> Rows:
    """Take the limit that no solver can reach: an infinite intercept, and no loss."""
    share = np.bincount(rows.task, rows.y[:, 0]) / np.bincount(rows.task)
    limits = np.select([share == 0, (share == 1) & (rows.kind == "logistic")], [-np.inf, np.inf])
    weights = rows.weights * (limits == 0)[rows.task]
    return replace(rows, weights=weights, y_means=rows.y_means + limits[:, None])


def _at_mean_row(
    rows: Rows, totals: np.ndarray, W: cp.Expression, b: cp.Expression
) -> cp.Expression:
    """Each task's score s_i, in the data's units, for tasks with these total weights."""
    x_means = rows.x_means - rows.x_means[0]
    to_mean_row = (totals @ x_means / totals.sum() - x_means) * rows.coef_unit
    return rows.score_unit * b + rows.y_means[:, 0] + cp.sum(cp.multiply(to_mean_row, W), axis=1)


def _links(m: int, task_graph: ArrayLike | None) -> list[tuple[list[int], float]]:
    """Sets of tasks that move together, each with the weight of the strongest pair that resists.

    Clusters are joined along the heaviest pairs first, and the smaller is free to move against the
    larger. A pair's difference then involves only links that are at least as strong as it is, so
    weights may span any number of decades. What remains are whole components, which move freely.
    """
    i, j, weights = task_pairs(m, task_graph)
    cluster, links = [[task] for task in range(m)], []
    for pair in np.argsort(-weights, kind="stable"):
        smaller, larger = sorted((cluster[j[pair]], cluster[i[pair]]), key=len)
        if smaller is not larger:
            links.append((smaller, weights[pair]))
            larger += smaller
            for task in smaller:
                cluster[task] = larger
    return links + [(tasks, 0.0) for first, tasks in enumerate(cluster) if tasks[0] == first]


def _level(
    rows: Rows, links: list[tuple[list[int], float]], lambda_h: float, costs: Floats
) -> tuple[cp.Expression, cp.Expression]:
    """A component W_h, as the sum of a move for each link, and the scores that it gives."""
    m, d = rows.x_means.shape
    all_tasks, all_rows = (sparse.eye_array(n, format="csc") for n in (m, len(rows.task)))
    moves, designs = [], []
    for tasks, weight in links:
        own = np.flatnonzero(np.isin(rows.task, tasks))
        penalties = np.hypot(lambda_h * weight, costs * np.sqrt(len(tasks)))
        basis = unit_basis(rows.precise_X[own], rows.centres, rows.weights[own], penalties)
        moves.append(sparse.kron(all_tasks[:, tasks].sum(axis=1)[:, None], basis.directions, "csr"))
        designs.append(all_rows[:, own] @ sparse.csc_array(basis.design))
    u = cp.Variable(m * d)
    return cp.reshape(sparse.hstack(moves) @ u, (m, d), order="C"), sparse.hstack(designs) @ u


def _task_rows(
    X: ArrayLike,
    y: ArrayLike,
    tasks: ArrayLike,
    loss: str | HuberLoss,
    sample_weight: ArrayLike | None,
    *,
    centre: bool,
    offset: ArrayLike | None = None,
    standardize: bool = False,
) -> Rows:
    """The rows of a multi-task problem, each of which has one target and one score."""
    if loss in ("multinomial", "cox"):
        raise ValueError(f"A multi-task problem has no {loss} loss.")
    check_row_order(X=X, y=y, tasks=tasks, sample_weight=sample_weight, offset=offset)
    return training_rows(
        X,
        finite_array("y", y, (None,)),
        loss,
        tasks=tasks,
        sample_weight=sample_weight,
        offset=offset,
        centre=centre,
        standardize=standardize,
    )


def _expressions(
    rows: Rows, components: Sequence[cp.Expression], b: cp.Expression
) -> dict[str, cp.Expression]:
    """Coefficients, intercepts and components in the data's units."""
    coef = rows.coef_unit * cp.sum(list(components))
    at_the_mean = cp.sum(cp.multiply(rows.x_means, coef), axis=1)
    unscaled = sparse.diags_array(1 / rows.scales)
    stacked = cp.reshape(
        cp.vstack(components) @ unscaled, (len(components), *coef.shape), order="C"
    )
    return {
        "coef": coef @ unscaled,
        "intercept": rows.score_unit * b + rows.y_means[:, 0] - at_the_mean,
        "components": rows.coef_unit * stacked,
    }
