"""Integrating a loss that is not quadratic, by matching a quadratic to each task's.

Laplace's method takes the loss's derivatives at the posterior's mode. With few rows a task, that
finds variances that are far too small. Here the derivatives are averaged over the posterior, which
makes the Gaussian marginal likelihood of the quadratics stationary where the true one is. Along a
task's height the average is by adaptive Gauss-Hermite quadrature, with the true likelihood. Across
it, and for several classes, the posterior is taken to be Gaussian, as in variational inference.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from fastpath._shared.arrays import Floats
from fastpath._tasktree.averaging import WIDEST, nodes
from fastpath._tasktree.inference.algebra import times
from fastpath._tasktree.inference.model import Likelihood
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel

# Scores whose standard deviation is up to each of these are averaged over so many nodes.
ALONG = (1e-100, 0.3, 0.7, 1.2, 2.0), (1, 3, 5, 7, 11, 19)  # By the widest, since it is reweighted.
ACROSS = (1e-3, 0.6, 1.0, 1.6), (1, 2, 3, 5, 7)  # By their root mean square.
FURTHEST = 50.0  # No row's quadratic has its minimum further away, or it would promise without end.
LEAST_CURVATURE = 0.1  # A task keeps this share of its mean curvature along its height.


class Integral(NamedTuple):
    """Better quadratics, and what the quadrature shows beside them."""

    likelihood: Likelihood
    log_ratio: float  # Of the true marginal likelihood to that of the given quadratics.
    coupling: Floats  # Not knowing the heights' variance costs the root its square in precision.


def integrate(panel: Panel, posterior: Posterior, share: float, *, holds_root: bool) -> Integral:
    """Move a posterior's quadratics by `share` of the way to the loss's.

    If it `holds_root`, the root is taken as known, and so `log_ratio` is that of its likelihood.
    """
    given, noise, models = posterior.likelihood, posterior.prior.noise, posterior.models
    covariances = (posterior.held() if holds_root else posterior).covariances()[posterior.at(-1)]
    scores, variances = panel.scores(models), panel.variances(covariances)
    line = np.zeros_like(models)  # How each model moves with one standard deviation of its height.
    if panel.units.has_intercept and len(scores) == 1:
        line = covariances[:, 0] / np.sqrt(covariances[:, 0, :1] + 1e-300)
    along = panel.products(line)
    across = np.sqrt(np.clip(variances - along[0] ** 2, 0.0, WIDEST**2))
    points, weights = nodes(1, ALONG[1][np.searchsorted(ALONG[0], np.abs(along).max())])
    averages = [_averages(panel, scores + t * along, across) for t in points]
    losses, gradients, curvatures = map(np.array, zip(*averages, strict=True))

    # The posterior of each task's height, on the nodes: swap its quadratic for its loss.
    t, residuals, moves = points[:, 0], given.residuals(models), times(given.design, line)
    bend = np.vecdot(moves, moves) / noise
    logs = np.log(weights)[:, None] - (losses + t * np.vecdot(residuals, moves)) / noise
    logs += t**2 * bend / 2
    totals = logsumexp(logs, axis=0)
    if not np.isfinite(totals).all():
        raise ValueError(
            "The rows say too little about some task's scores to average its loss in float64. "
            "Fit an intercept, use fewer features, or use MeTaGRegressor."
        )
    chances = np.exp(logs - totals)
    mean = (chances * t).sum(axis=0)
    variance = (chances * (t - mean) ** 2).sum(axis=0)
    squares = given.unexplained + np.vecdot(residuals, residuals)
    squares += np.einsum("mjk,mjk->m", given.design @ covariances, given.design)
    log_ratio = float(np.sum(totals + (squares / noise - bend) / 2))

    by_entry = chances.take(panel.tasks, axis=1)
    gradient = np.einsum("qn,qkn->kn", by_entry, gradients)
    curvature = np.einsum("qn,qabn->abn", by_entry, curvatures)
    pearson = panel.pearson_squares(gradient, curvature)
    downhill = panel.units.contrasts @ gradient
    squares = np.square(downhill).sum(axis=0) + 1e-300
    ahead = np.einsum("an,abn,bn->n", downhill, curvature, downhill) / squares
    lacking = np.maximum(np.sqrt(squares) / FURTHEST - ahead, 0.0)
    curvature += np.eye(len(curvature))[..., None] * lacking
    hessians, centres = panel.hessians(curvature), models + mean[:, None] * line
    if line.any():  # A skewed posterior is wider than its mean curvature says.
        column = times(hessians, line)
        size = np.maximum(np.vecdot(column, line), 1e-100)
        wanted = noise * (1 / np.maximum(variance, 1e-100) - 1 + bend)
        cut = (1 - np.clip(wanted / size, LEAST_CURVATURE, 1.0)) / size
        hessians -= cut[:, None, None] * column[:, None] * column[..., None]
    slopes = panel.gradients(gradient)
    if share < 1:
        slopes = share * slopes - (1 - share) * times(given.design.mT, given.residuals(centres))
        hessians = share * hessians + (1 - share) * given.design.mT @ given.design
    coupling, prior_variance = np.zeros(len(line.T)), posterior.prior.total_variances[-1, 0]
    if holds_root and line.any():  # Larger slopes make up for a larger variance: Louis's formula.
        parents = posterior.nodes.means[posterior.nodes.parents[posterior.at(-1)], 0]
        sizes = (models[:, 0] - parents + t * line[:, 0]) ** 2 / (2 * prior_variance)
        deviations = chances * (sizes - (chances * sizes).sum(axis=0))
        if (information := np.sum((chances - deviations) * sizes)) > 0:
            cross = np.einsum("qn,qkn->kn", (deviations / noise)[:, panel.tasks], gradients)
            coupling = panel.gradients(cross).sum(axis=0) / np.sqrt(information)
    likelihood = Likelihood.about(centres, slopes, hessians, pearson, given.counts)
    return Integral(likelihood, log_ratio, coupling)


def _averages(panel: Panel, scores: Floats, spreads: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean of each task's loss, and of each entry's gradient and curvature."""
    losses, gradient, curvatures = np.zeros(()), np.zeros(()), np.zeros(())
    count = ACROSS[1][np.searchsorted(ACROSS[0], np.sqrt(spreads @ spreads / len(spreads)))]
    for point, weight in zip(*nodes(len(scores), count), strict=True):
        moved = scores + point * spreads
        losses = losses + weight * panel.task_losses(moved)
        gradient = gradient + weight * panel.loss.gradient(moved)
        curvatures = curvatures + weight * panel.curvatures(moved)
    return losses, gradient, curvatures
