"""The score of one model of all tasks, towards which `intercept_l2` shrinks each task's."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize
from scipy.special import expit

from formulations.basis import are_real
from formulations.losses import HuberLoss, Rows, training_rows
from formulations.program import Floats
from formulations.solver import OracleError

# A cone solver gives a minimiser to only about 1e-5, so this is Newton's method. Nearly separable
# classes take dozens of steps.
MOST_NEWTON_STEPS = 200
SETTLED = 1e-9  # The last step's change in the scores. What then remains is about its square.
BISECTIONS = 30
# Where Huber's loss is linear it is given this much curvature, so that every step is finite.
LEAST_CURVATURE = 1e-10
FLAT = 1e-10  # A gradient that is the error of a step, which that curvature would turn into more.


def pooled_score(
    X: ArrayLike,
    y: ArrayLike,
    loss: str | HuberLoss,
    l2: float,
    sample_weight: ArrayLike | None,
    offset: ArrayLike | None,
    standardize: bool = False,
) -> float:
    """Minimise mean loss + l2/2 ||w||^2, and return the score at the weighted mean row.

    If Huber's loss has many minimisers, it is the middle of their scores, as a median would be.
    """
    rows = training_rows(
        X, y, loss, sample_weight=sample_weight, offset=offset, centre=True, standardize=standardize
    )
    if rows.kind == "squared":
        return rows.y_means.item()
    A, R = _design(rows, np.sqrt(l2 / rows.unit) * rows.coef_unit)
    u = np.zeros(A.shape[1])

    def slope_along(step: Floats, length: float) -> float:
        slopes = _derivatives(rows, A @ (moved := u - length * step))[0]
        return -float((rows.weights * slopes) @ (A @ step) + (R @ moved) @ (R @ step))

    for _ in range(MOST_NEWTON_STEPS):
        slopes, variances = _derivatives(rows, A @ u)
        roots = np.sqrt(rows.weights * np.maximum(variances, np.finfo(float).tiny))
        # As least squares, the step has the root of the Hessian's condition number.
        residuals = np.r_[rows.weights * slopes / roots, R @ u]
        step = np.linalg.lstsq(np.r_[roots[:, None] * A, R], residuals)[0]
        move, gradient = np.abs(A @ step).max(), (rows.weights * slopes) @ A + R @ u @ R
        if rows.kind == "huber" and (move <= SETTLED or np.abs(gradient).max() <= FLAT):
            u = u - step * (move <= SETTLED)
            return rows.score_unit * (u[-1] + _to_middle(rows, A, R, u)) + rows.y_means.item()
        if move <= SETTLED:
            return rows.score_unit * (u - step)[-1] + rows.y_means.item()
        short, long = 0.0, 1 / max(1, move)  # Over a longer move the curvature is no guide.
        for _ in range(BISECTIONS if slope_along(step, long) > 0 else 0):
            middle = (short + long) / 2
            short, long = (short, middle) if slope_along(step, middle) > 0 else (middle, long)
        u = u - long * step
    raise OracleError("One model of all tasks has no best fit, so intercept_l2 has no centre.")


def _to_middle(rows: Rows, A: Floats, R: Floats, u: Floats) -> float:
    """How far the intercept of the minimiser u is from the middle of those of all minimisers."""
    errors = A @ u + rows.offset[:, 0] - rows.y[:, 0]
    # A row at the threshold holds the fit from one side only: it may end a flat.
    is_linear = (abs(errors) >= rows.threshold - 2 * SETTLED) & (rows.weights > 0)
    flat = linalg.null_space(np.r_[A[~is_linear & (rows.weights > 0)], R], rcond=SETTLED)
    if np.abs(flat[-1]).max(initial=0) <= SETTLED:
        return 0.0
    inwards = -np.sign(errors[is_linear, None]) * A[is_linear] @ flat
    room = np.maximum(abs(errors[is_linear]) - rows.threshold, 0)
    ends = [
        optimize.linprog(side * flat[-1], inwards, room, bounds=(None, None)) for side in (1, -1)
    ]
    if not all(end.success for end in ends):
        raise OracleError("The best fits of one model of all tasks have no middle that was found.")
    return float(flat[-1] @ (ends[0].x + ends[1].x) / 2)


def _design(rows: Rows, ridge: float) -> tuple[Floats, Floats]:
    """Scores A @ u and a ridge term ||R @ u||^2 / 2, for variables u of size one."""
    X, centres, roots = rows.precise_X, rows.centres, np.sqrt(rows.weights)[:, None]
    if ridge > 0 and X.shape[1] > len(X):  # The optimum lies in the span of the rows.
        X, centres = np.linalg.qr(rows.X.T).R.T, np.zeros(len(X))
    sizes = np.hypot(np.linalg.norm(roots * X.astype(float), axis=0), ridge)
    scales = 1 / np.where(sizes > 0, sizes, 1.0)
    stacked = roots * X.astype(float) * scales
    if ridge > 0:
        stacked = np.r_[stacked, np.diag(ridge * scales)]
    _, lengths, axes = np.linalg.svd(stacked, full_matrices=False)
    real = are_real(lengths, axes, centres * scales)
    directions = scales[:, None] * axes[real].T / lengths[real]
    A = np.c_[(X @ directions).astype(float), np.ones(len(X))]
    return A, np.c_[ridge * directions, np.zeros(len(directions))][: None if ridge > 0 else 0]


def _derivatives(rows: Rows, scores: Floats) -> tuple[Floats, Floats]:
    """The first and second derivatives of each row's loss."""
    z, y = scores + rows.offset[:, 0], rows.y[:, 0]
    if rows.kind == "logistic":  # This form keeps the digits of a probability near one.
        return (1 - 2 * y) * expit((1 - 2 * y) * z), expit(z) * expit(-z)
    if rows.kind == "huber":
        t, factor = rows.threshold, 2 / min(rows.threshold, 1)
        return factor * (z - y).clip(-t, t), factor * np.where(abs(z - y) <= t, 1, LEAST_CURVATURE)
    if rows.kind == "gamma":
        return 1 - y * np.exp(-z), y * np.exp(-z)
    return np.exp(z) - y, np.exp(z)
