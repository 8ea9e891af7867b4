"""The score to which `intercept_l2` draws the tasks: that of one model of all, at the mean row."""

import numpy as np
from scipy.optimize import linprog

from fastpath._metag.smooth.curvature import curvature_of
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.part import MAX_STEPS, Component, Part
from fastpath._metag.solvers.report import report
from fastpath._shared.newton import armijo_steps
from fastpath._shared.solution import Stop

TOL = 1e-6  # It only judges the pooled fit, which always runs to full precision.
SETTLED = 1e-6  # What one more Newton step may move the scores of classes or counts by.
AT_THE_EDGE = 1e-7  # A row within this share of Huber's threshold may leave it at no cost.
SINGULAR = 1e-13  # An eigenvalue that is rounding, in a Gram matrix of columns of size one.


def common_score(one_task: Component, ridge: float) -> tuple[float, Stop]:
    """Return the score, or the best constant and the reason if there is no clear optimum."""
    # A gap is small long before the scores of nearly certain rows settle. Their curvature can be
    # so slight that only rotated columns resolve it.
    for rotates in (False, True):
        point = (part := Part(one_task, ridge, None, rotates)).pooled
        step, loss = point.curvature.solve_pooled(point.gradient[0]), point.losses.loss
        is_settled = loss.is_coercive or abs(point.tangent.times(step[None])).max() <= SETTLED
        if is_settled or part.rotation:
            break
    stop = Stop.CONVERGED if is_settled else Stop.NO_MINIMISER
    if ridge and loss.is_half_square and not point.bends.all():
        point, stop = _down_the_flat(point)
    part.pooled = point
    proof = part.certificate(0.0, TOL)
    if stop is Stop.CONVERGED and (
        not proof.is_met or (part.rotation and part.rotation.doubted.any())
    ):
        stop = report(proof, 1, True, part.rotation).stop
    if stop is not Stop.CONVERGED:
        return float(loss.null_scores()[0]), stop
    # The mean of the scores has the digits that a sum of the coefficients' terms would cancel.
    score = float(np.average(point.scores[0], weights=loss.weights))
    return score + (_to_middle_of_flat(point) if loss.is_half_square else 0.0), stop


def _down_the_flat(point: Expansion) -> tuple[Expansion, Stop]:
    """Go on with undamped steps. Where only a slight ridge tilts the loss, damped ones crawl."""
    losses = point.losses
    for _ in range(MAX_STEPS):
        curved = losses.design.reweighted(point.bends)
        step = -curvature_of(curved, losses.ridge).solve_pooled(point.gradient[0])[None]
        size = abs(point.slopes / losses.loss.weights).max()
        if abs(curved.times(step)).max() <= SETTLED * size:
            return point, Stop.CONVERGED
        tries = armijo_steps(point.value, -float(np.vdot(step, point.gradient)), 0.0)
        lower = (p for t, most in tries if (p := losses(point.coef + t * step)).value < most)
        if not (trial := next(lower, None)):
            break
        point = trial
    return point, Stop.POORLY_DETERMINED


def _to_middle_of_flat(point: Expansion) -> float:
    """Return how far the midpoint of all best fits' scores is from this one's, as for a median.

    All best fits have the same slopes. So they keep the score of each row on the curved part of
    the loss, and every other row stays on its straight stretch. That is a linear program.
    """
    design, loss, ridge = point.losses.design, point.losses.loss, point.losses.ridge
    residuals = point.slopes[0] / loss.weights
    is_straight = loss.curvature(point.scores + AT_THE_EDGE * residuals).diagonal[0] == 0
    curved = design.reweighted(loss.weights * ~is_straight)
    moves = [np.ones(len(residuals))] if is_straight.all() else []
    if is_straight.any() and not ridge:
        sizes = np.where(point.losses.column_sizes > 0, point.losses.column_sizes, 1.0)
        values, vectors = np.linalg.eigh(curved.grams[0] / (sizes * sizes.T))
        moves += [curved.times(vector / sizes)[0] for vector in vectors.T[values < SINGULAR]]
    if not moves:
        return 0.0
    errors, slopes = (loss.shifted(point.scores) - loss.targets)[0], residuals[is_straight]
    inwards = -np.sign(slopes)[:, None] * np.transpose(moves)[is_straight]
    room, means = errors[is_straight] / slopes - 1.0, np.average(moves, 1, loss.weights)
    lowest, highest = (linprog(s * means, inwards, room, bounds=(None, None)).fun for s in (1, -1))
    return float(abs(slopes).max()) * 0.5 * ((lowest or 0.0) - (highest or 0.0))
