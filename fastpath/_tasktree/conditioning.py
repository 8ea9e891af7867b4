"""Bayes' rule for independent tasks, each under a Gaussian prior of its own."""

from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.newton import Direction, damped_newton
from fastpath._tasktree.inference.algebra import times
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.state import TaskTreeState

ROUNDS = 4  # Each renews a task's noise, or the uncertainty over which its predictions average.
PRECISION = 1e-10
# A task may be unlike all that the tree has seen, as likely as it is to be any one of them. Its
# own slopes then get a further variance: one of these multiples of a typical slope's square.
OUTLIER_SIZES = np.array([0.0, 0.01, 0.3, 10.0])


class Conditioned(NamedTuple):
    """Tasks after seeing their rows. Each has moved by its prior covariance times `duals`."""

    log_evidence: Floats  # Exact for the squared loss at a known noise, and Laplace's otherwise.
    means: Floats
    duals: Floats
    covariances: Floats
    transfer: Floats  # How much of a move of its prior mean a task's posterior mean follows.
    noise: Floats
    freedom: Floats  # What the rows add to the degrees of freedom of the noise.


def condition(
    state: TaskTreeState, panel: Panel, means: Floats, prior: Floats, known: Ints | None
) -> Conditioned:
    """Fit tasks whose models are N(means, prior): those at `known` in the tree, or new ones."""
    noise, n_rows = _before(state, known)
    noise, strength = noise * np.ones(len(means)), state.noise_strength + n_rows
    expected, fitted, duals, eye = noise, panel, np.zeros_like(means), np.eye(means.shape[1])

    def costs(duals: Floats) -> Floats:
        moves = times(prior, duals)
        losses = fitted.task_losses(fitted.scores(means + moves))
        return losses / noise + np.vecdot(duals, moves) / 2

    def expansion(duals: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the rows at unit noise, their covariance, and the duals that fit them."""
        likelihood = fitted.expand(means + times(prior, duals))
        rows = likelihood.design / np.sqrt(noise)[:, None, None]
        total = rows @ prior @ rows.mT + eye
        residuals = likelihood.residuals(means) / np.sqrt(noise)[:, None]
        return rows, total, (rows.mT @ np.linalg.solve(total, residuals[..., None]))[..., 0]

    def direction(duals: Floats) -> Direction[Floats]:
        step = expansion(duals)[2] - duals
        decrement = float(np.vdot(step, times(prior, step)))
        return Direction(lambda length: duals + length * step, decrement)

    for remaining in range(ROUNDS - 1, -1, -1):
        duals, _ = damped_newton(duals, lambda a: costs(a).sum(), direction, precision=PRECISION)
        rows, total, _ = expansion(duals)
        gain = np.linalg.solve(total, rows @ prior).mT
        transfer = eye - gain @ rows
        covariances = transfer @ prior @ transfer.mT + gain @ gain.mT  # Joseph's form.
        freedom = np.maximum(panel.counts - np.einsum("mjk,mkj->m", gain, rows), 0.0)
        scores = panel.scores(models := means + times(prior, duals))
        if remaining and panel.loss.is_quadratic:
            noise = (strength * expected + 2 * panel.task_losses(scores)) / (strength + freedom)
        elif state.is_averaged and not panel.loss.is_quadratic:
            fitted = panel.averaged(scores, panel.variances(covariances)) if remaining else panel
    ratios = noise / expected
    surprise = (panel.counts + strength) * np.log(ratios) + strength * (1 / ratios - 1)
    log_evidence = -costs(duals) - (np.linalg.slogdet(total).logabsdet + surprise) / 2
    return Conditioned(log_evidence, models, duals, covariances, transfer, noise, freedom)


def outlier_variances(
    state: TaskTreeState, panel: Panel, means: Floats, prior: Floats, known: Ints | None
) -> Floats:
    """Return the further covariance that each task's slopes most probably have: mostly zero.

    The rows that a task had before, which agreed with its slopes, limit how far these can go.
    """
    varying, (noise, n_rows) = state.units.layout.varying, _before(state, known)
    curvature = panel.data.task_sums(panel.curvatures(panel.scores(means))[0, 0]) / panel.counts
    size = np.square(means[:, varying]).sum(axis=1) / max(varying.sum(), 1) + noise
    wanted = OUTLIER_SIZES[:, None] * size
    options = wanted / (1 + wanted * n_rows * curvature / noise)
    options = options[..., None, None] * np.diag(varying)
    odds = np.array([condition(state, panel, means, prior + own, known)[0] for own in options])
    odds[1:] -= np.log(len(state.tasks_) * (len(options) - 1))
    return options[odds.argmax(axis=0), np.arange(len(means))]


def _before(state: TaskTreeState, known: Ints | None) -> tuple[Floats, Floats | float]:
    """Return these tasks' noise, and the rows behind it. A new task has the typical one."""
    if known is None:
        return np.exp(np.log(state.noise_variances_).mean(keepdims=True)), 0.0
    return state.noise_variances_[known], state.noise_freedom[known]
