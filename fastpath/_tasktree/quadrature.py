"""Integrating a loss that is not quadratic, by matching a quadratic to each task's.

Laplace's method takes the loss's derivatives at the posterior's mode. With few rows a task, that
finds variances that are far too small. Here the derivatives are averaged over the posterior, which
makes the Gaussian marginal likelihood of the quadratics stationary where the true one is. Along a
task's height the average is by adaptive Gauss-Hermite quadrature, with the true likelihood. Across
it, and for several classes, the posterior is taken to be Gaussian, as in variational inference.
"""

import numpy as np

from fastpath._shared.arrays import TINY, Floats
from fastpath._tasktree.averaging import WIDEST, nodes
from fastpath._tasktree.inference.algebra import times
from fastpath._tasktree.inference.model import Likelihood
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel

# Scores whose standard deviation is up to each of these are averaged over so many nodes.
ALONG = (TINY, 0.3, 0.7, 1.2, 2.0), (1, 3, 5, 7, 11, 19)  # By the widest, since it is reweighted.
ACROSS = (1e-3, 0.6, 1.0, 1.6), (1, 2, 3, 5, 7)  # By their root mean square.
LEAST_SQUARE = 1e-100  # Stands in for zero in a divisor, and leaves room for the quotient.
LEAST_CURVATURE = 0.1  # A task keeps this share of its mean curvature along its height.


class Quadrature:
    """The loss and its derivatives on nodes along each task's height, averaged across it.

    Each step from the posterior's quadratics to new ones goes `share` of the way.
    """

    def __init__(self, panel: Panel, posterior: Posterior, share: float = 1.0) -> None:
        self.panel, self.posterior, self.share = panel, posterior, share
        given, noise = posterior.likelihood, posterior.prior.noise
        covariances, step = posterior.covariances()[-1], posterior.models - given.centres
        self.models = models = given.centres + share * panel.step_lengths(step) * step
        self.line = np.zeros_like(models)  # How a model moves with a standard deviation of height.
        if panel.units.has_intercept and panel.units.n_outputs == 1:
            self.line = covariances[:, 0] / np.sqrt(covariances[:, 0, :1] + TINY)
        scores, along = panel.scores(models), panel.products(self.line)
        across = np.sqrt(np.clip(panel.variances(covariances) - along[0] ** 2, 0.0, WIDEST**2))
        points, weights = nodes(1, ALONG[1][np.searchsorted(ALONG[0], np.abs(along).max())])
        averages = [_averages(panel, scores + t * along, across) for t in points]
        losses, self.gradients, self.curvatures = map(np.array, zip(*averages, strict=True))

        # The posterior of each task's height, on the nodes: swap its quadratic for its loss.
        self.t, residuals = points[:, 0], given.residuals(models)
        moves = times(given.design, self.line)
        self.bend = np.vecdot(moves, moves) / noise
        logs = np.log(weights)[:, None] - (losses + self.t * np.vecdot(residuals, moves)) / noise
        logs += self.t**2 * self.bend / 2
        totals = np.logaddexp.reduce(logs)
        self.chances = np.exp(logs - totals)
        squares = given.unexplained + np.vecdot(residuals, residuals)
        squares += np.einsum("mjk,mjk->m", given.design @ covariances, given.design)
        # Of the true marginal likelihood to that of the given quadratics.
        self.log_ratio = float(np.sum(totals + (squares / noise - self.bend) / 2))

    def quadratics(self) -> Likelihood:
        """Return the quadratics that have the loss's mean derivatives."""
        panel, given, line = self.panel, self.posterior.likelihood, self.line
        mean = (self.chances * self.t).sum(axis=0)
        variance = (self.chances * (self.t - mean) ** 2).sum(axis=0)
        by_entry = self.chances.take(panel.tasks, axis=1)
        gradient = np.einsum("qn,qkn->kn", by_entry, self.gradients)
        curvature = np.einsum("qn,qabn->abn", by_entry, self.curvatures)
        hessians = panel.hessians(curvature := panel.bounded(gradient, curvature))
        if line.any():  # A skewed posterior is wider than its mean curvature says.
            column = times(hessians, line)
            size = np.maximum(np.vecdot(column, line), LEAST_SQUARE)
            wanted = self.posterior.prior.noise * (
                1 / np.maximum(variance, LEAST_SQUARE) - 1 + self.bend
            )
            cut = (1 - np.clip(wanted / size, LEAST_CURVATURE, 1.0)) / size
            hessians -= cut[:, None, None] * column[:, None] * column[..., None]
        centres, pearson = self.models + mean[:, None] * line, panel.pearson(gradient, curvature)
        if self.share < 1:
            hessians += (1 - self.share) * (given.design.mT @ given.design - hessians)
        return Likelihood.about(centres, panel.gradients(gradient), hessians, pearson, given.counts)

    def coupling(self) -> Floats:
        """Not knowing the heights' variance costs a held root the square of this in precision.

        Larger slopes make up for a larger variance. The information is by Louis's formula.
        """
        prior, chances, height = self.posterior.prior, self.chances, self.line[:, 0]
        parents = self.posterior.levels[-2].means[prior.groups[-2], 0]
        sizes = (self.models[:, 0] - parents + self.t * height) ** 2 / 2
        sizes /= prior.total_variances[-1, 0] or np.inf
        deviations = chances * (sizes - (chances * sizes).sum(axis=0))
        information = np.sum((chances - deviations) * sizes)
        cross = np.einsum(
            "qn,qkn->kn", (deviations / prior.noise)[:, self.panel.tasks], self.gradients
        )
        return self.panel.gradients(cross).sum(axis=0) * (
            information**-0.5 if information > 0 else 0
        )


def _averages(panel: Panel, scores: Floats, spreads: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean of each task's loss, and of each entry's gradient and curvature."""
    losses, gradient, curvatures = np.zeros(()), np.zeros(()), np.zeros(())
    typical = np.sqrt(spreads**2 @ panel.loss.weights / panel.loss.weights.sum())
    count = ACROSS[1][np.searchsorted(ACROSS[0], typical)]
    for point, weight in zip(*nodes(len(scores), count), strict=True):
        moved = scores + point * spreads
        losses = losses + weight * panel.task_losses(moved)
        gradient = gradient + weight * panel.loss.gradient(moved)
        curvatures = curvatures + weight * panel.curvatures(moved)
    return losses, gradient, curvatures
