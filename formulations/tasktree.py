"""The refit of the task-tree estimators, which is convex once the tree is given."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from formulations.losses import dense, training_rows
from formulations.program import Program, finite_array


def factor_tree(
    X: ArrayLike,
    y: ArrayLike,
    tasks: ArrayLike,
    groups: ArrayLike,
    factors: ArrayLike,
    *,
    penalty_factors: ArrayLike | None = None,
    fit_intercept: bool = True,
    loss: str = "squared",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Program:
    """Minimise over a vector z_hg for each group g of each level h, and over c::

        mean loss(y, x.w_i + b_i + c) + sum_hg ||z_hg||^2 / 2

    where (b_i, w_i) is the sum of ``z_hg @ factors[h]`` over task i's groups. The estimators
    solve it for ``X - feature_offset_``, with the scores of the root's prior mean in `offset`.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    tasks : array-like of shape (n_rows,)
        Each row's task. Tasks are numbered in sorted order.
    groups : array-like of shape (n_levels, n_tasks)
        Each task's group in each level.
    factors : array-like of shape (n_levels, n_factors, n_scores, 1 + n_features)
        The multinomial loss has a score for each class, and the others have one.
    penalty_factors : array-like of shape (n_tasks,), optional
        A task's slopes from the last level are divided by the square root of this.
    fit_intercept : bool
        Without it, c is zero.
    loss : {"squared", "logistic", "multinomial", "poisson"}
        The squared loss has a half.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the mean.
    offset : array-like of shape (n_rows,) or (n_rows, n_scores), optional
        Added to the scores.

    Returns
    -------
    Program
        With "components" (n_levels, n_tasks, n_scores * (1 + n_features)), whose first level
        includes c.
    """
    X = dense("X", X) if np.shape(X)[-1] else np.asarray(X)
    ones = np.ones((len(X), 1))
    given = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight)
    rows = training_rows(ones, y, loss, sample_weight=given, offset=offset, centre=fit_intercept)
    labels, task = np.unique(np.asarray(tasks), return_inverse=True)
    m, task, table = len(labels), task[given > 0], np.c_[ones, X][given > 0]
    factors = finite_array("factors", factors, (None, None, rows.n_scores, table.shape[1]))
    groups = finite_array("groups", groups, (len(factors), m))
    stretch = np.ones((len(factors), m, table.shape[1]))
    if penalty_factors is not None:
        stretch[-1, :, 1:] = finite_array("penalty_factors", penalty_factors, (m,))[:, None] ** -0.5

    c = (
        cp.Variable((1, rows.n_scores))
        if fit_intercept
        else cp.Constant(np.zeros((1, rows.n_scores)))
    )
    scores, ridge, components = np.ones((len(task), 1)) @ c, cp.Constant(0), []
    for level, own, stretched in zip(groups, factors, stretch, strict=True):
        group, n_factors = np.unique(level, return_inverse=True)[1], len(own)
        # What one unit of each z adds to each row's scores, in the solver's units.
        effects = np.einsum("nj,fkj->nkf", table.astype(np.longdouble) * stretched[task], own)
        effects = effects.astype(float) * np.sqrt(rows.unit) / rows.score_unit
        members = sparse.eye_array(group.max() + 1, format="csr")[group[task]]
        sizes = np.sqrt(1 + members.T @ (rows.weights[:, None] * np.sum(effects**2, axis=1)))
        z = cp.multiply(1 / sizes, cp.Variable(sizes.shape))
        by_row = z[group[task]]
        columns = [cp.sum(cp.multiply(effects[:, k], by_row), axis=1) for k in range(rows.n_scores)]
        scores, ridge = scores + cp.vstack(columns).T, ridge + cp.sum_squares(z) / 2
        component = z[group] @ (np.sqrt(rows.unit) * own.reshape(n_factors, -1))
        components.append(cp.multiply(np.tile(stretched, rows.n_scores), component))
    intercepts = np.kron(np.eye(rows.n_scores), np.eye(1, table.shape[1]))
    components[0] += np.ones((m, 1)) @ (rows.score_unit * c + rows.y_means) @ intercepts
    cost = rows.loss(scores) / (2 if loss == "squared" else 1) + ridge
    constraints = [cp.sum(c) == 0] if loss == "multinomial" and fit_intercept else []
    stacked = cp.reshape(cp.vstack(components), (len(factors), m, -1), order="C")
    return Program(cost, constraints, {"components": stacked}, rows.unit)
