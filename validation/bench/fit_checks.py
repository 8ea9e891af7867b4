"""Objectives and duality gaps of fits, recomputed from their coefficients."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.special import entr, log_softmax, softmax

from fastpath._shared.arrays import Floats
from validation.bench.path_checks import PathChecker
from validation.datasets import TaskRows

ROWS_AT_A_TIME = 100_000


def metag_objective(
    rows: TaskRows, coef: Floats, intercept: Floats, alpha: float, task_graph: Any = None
) -> float:
    """Problem (3) with one level, for tasks numbered from 0."""
    residuals = rows.y - intercept[rows.tasks]
    for start in range(0, len(residuals), ROWS_AT_A_TIME):
        part = slice(start, start + ROWS_AT_A_TIME)
        residuals[part] -= np.einsum("nd,nd->n", rows.X[part], coef[rows.tasks[part]])
    loss = np.mean(np.bincount(rows.tasks, residuals**2) / np.bincount(rows.tasks))
    if task_graph is None:
        return float(loss + alpha * pdist(coef).sum())
    links = task_graph.tocoo()
    distances = np.linalg.norm(coef[links.row] - coef[links.col], axis=1)
    return float(loss + alpha * links.data @ distances / 2)


def metag_error(rows: TaskRows, model: Any) -> float:
    """The recomputed objective against the lower bound that the model reports.

    The bound is the model's own. The cross-checks test it at the sizes that the oracle reaches.
    """
    value = metag_objective(rows, model.coef_, model.intercept_, model.alpha, model.task_graph)
    return 1 - (model.objective_ - model.dual_gap_) / value


def mean_loss(loss: str, scores: Floats, y: np.ndarray) -> float:
    """Half the squared error, or the log loss of classes y. `scores` has a column an output."""
    if loss == "squared":
        return float(np.mean((y - scores[:, 0]) ** 2) / 2)
    return -float(np.mean(log_softmax(_of_each_class(scores), axis=1)[np.arange(len(y)), y]))


def psi_error(
    checker: PathChecker,
    X: Any,
    y: np.ndarray,
    loss: str,
    alpha: float,
    coef: Floats,
    intercept: Floats | float | None,
    l2: float = 0.0,
) -> float:
    """The relative duality gap of a psi fit. `intercept` is None if the model has none."""
    coef = np.atleast_2d(coef)
    scores = X @ coef.T + (0.0 if intercept is None else intercept)
    ridge, psi = l2 / 2 * np.sum(coef**2), sum(checker.cover_cost(w, True) for w in coef)
    primal = mean_loss(loss, scores, y) + alpha * psi + ridge

    if loss == "squared":
        residuals = y[:, None] - scores
        if intercept is not None:
            residuals -= residuals.mean()
    else:
        chances = softmax(_of_each_class(scores), axis=1)
        observed = np.eye(chances.shape[1])[y]
        if intercept is not None:  # Mix in as little of a constant as makes the class totals right.
            chances *= np.min(observed.mean(axis=0) / chances.mean(axis=0))
            chances += np.maximum(observed.mean(axis=0) - chances.mean(axis=0), 0)
        residuals = observed - chances
    correlations = (X.T @ residuals[:, -len(coef) :]).T / len(y) - l2 * coef
    excess = max(checker.dual_norm_bound(row / alpha) for row in correlations)
    residuals /= excess
    if loss == "squared":
        dual = np.mean(residuals * (y[:, None] - residuals / 2))
    else:
        dual = entr(observed - residuals).sum() / len(y)
    return float(1 - (dual - ridge / excess**2) / primal)


def fitted_psi_error(model: Any, X: Any, y: np.ndarray, loss: str) -> float:
    """The same for a fitted estimator with no covariates, in the units in which it was solved."""
    scale, columns = model.scale_, model.node_columns_
    X, coef = (X @ sparse.diags_array(1 / scale))[:, columns], (model.coef_ * scale)[..., columns]
    checker = PathChecker(model.dag_, model.gamma_)
    return psi_error(checker, X, y, loss, model.alpha_, coef, model.intercept_, model.l2_)


def own_error(model: Any) -> float:
    """The relative duality gap that a model reports."""
    return float(model.dual_gap_ / abs(model.objective_))


def cox_loss(scores: Floats, y: Any) -> float:
    """Minus Breslow's log partial likelihood of records (event, time), over their number."""
    at_risk = y.time >= y.time[y.event, None]
    return float(np.sum(np.log(at_risk @ np.exp(scores)) - scores[y.event]) / len(y))


def _of_each_class(scores: Floats) -> Floats:
    """With two classes there is one score, and the first class has zero."""
    return scores if scores.shape[1] > 1 else np.c_[np.zeros(len(scores)), scores]
