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
) -> float:
    """The relative duality gap of a psi fit. `intercept` is None if the model has none."""
    coef = np.atleast_2d(coef)
    scores = X @ coef.T + (0.0 if intercept is None else intercept)
    primal = mean_loss(loss, scores, y) + alpha * sum(checker.cover_cost(w, True) for w in coef)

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
    pulls = X.T @ residuals[:, -len(coef) :] / (len(y) * alpha)
    residuals /= max(checker.dual_norm_bound(pull) for pull in pulls.T)
    if loss == "squared":
        return float(1 - np.mean(residuals * (y[:, None] - residuals / 2)) / primal)
    return float(1 - entr(observed - residuals).sum() / len(y) / primal)


def fitted_psi_error(model: Any, X: Any, y: np.ndarray, loss: str) -> float:
    """The same for a fitted estimator with no covariates, in the units in which it was solved."""
    scale, columns = getattr(model, "scale_", np.ones(X.shape[1])), model.node_columns_
    X, coef = (X @ sparse.diags_array(1 / scale))[:, columns], (model.coef_ * scale)[..., columns]
    gamma = model.gamma_ if hasattr(model, "gamma_") else model.gamma
    alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    return psi_error(PathChecker(model.dag_, gamma), X, y, loss, alpha, coef, model.intercept_)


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
