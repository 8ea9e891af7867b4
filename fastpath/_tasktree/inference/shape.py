"""The shape of the cloud of tasks, beyond a variance for each column.

Its entries may be correlated, through a few factors. Noisier tasks may lie further out. And it may
have heavy tails. Each is tried only if the derivatives of the marginal likelihood point to it.
"""

import numpy as np

from fastpath._shared.arrays import EPSILON, TINY, Floats
from fastpath._tasktree.inference.hyperprior import spread_of_tasks
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.inference.variances import Tuned, tune

FACTOR_COST = 1.0  # In nats, on top of what the freedom of its loadings costs.
SCALES_COST = 1.0  # The same for unequal scales.
MAX_LOADINGS = 1000  # Each step of scoring solves a system of this order.
RIDGE = 1e-3  # Of the mean information. Directions with less are not searched for a factor.


def evidence(tuned: Tuned) -> float:
    """Return the log evidence, less the price of the shape."""
    n_factors, has_scales = len(tuned.prior.loadings), bool(np.ptp(tuned.prior.scales))
    return tuned.log_evidence - FACTOR_COST * n_factors - SCALES_COST * has_scales


def enrich(tuned: Tuned) -> Tuned:
    """Return the best shape. Factors and heavy tails can pass for each other, so both go first."""
    if not tuned.prior.tasks_deviate:
        return tuned
    correlated = _correlate(tuned := _follow_noise(tuned))
    starts = [tuned] if correlated is tuned else [tuned, correlated]
    return max(map(_with_tails, starts), key=evidence)


def _follow_noise(tuned: Tuned) -> Tuned:
    """Try scales in proportion to the tasks' noise variances.

    Otherwise a task that is far out is put down to noise alone, and is shrunk the most.
    """
    if np.ptp(tuned.prior.scales):
        return tuned
    # What a task's own fit leaves unexplained is independent of how far out the task seems to be.
    likelihood, strength = tuned.likelihood, tuned.noise_strength
    spare = likelihood.counts - len(tuned.prior.mean)
    squares = likelihood.unexplained / np.exp(np.log(tuned.prior.noise).mean())
    logs = np.log((strength + squares) / (strength + np.maximum(spare, 0.0)))
    gradients, information = tuned.posterior.scale_scores()
    logs -= information @ logs / (information.sum() + TINY)
    if gradients @ logs <= np.sqrt(2 * SCALES_COST * information @ logs**2):  # The score test.
        return tuned
    following = tune(likelihood, tuned.prior._replace(scales=np.exp(logs)), tuned.rules)
    return max(tuned, following, key=evidence)


def _with_tails(tuned: Tuned) -> Tuned:
    prior, scores = tuned.prior, tuned.posterior.scale_scores()
    if prior.scale_spread or not (spread := spread_of_tasks(scores, np.ones_like(prior.scales))):
        return tuned
    spread += float(np.log(prior.scales).var())
    heavy = tune(tuned.likelihood, prior._replace(scale_spread=spread), tuned.rules)
    return max(tuned, heavy, key=evidence)


def _correlate(tuned: Tuned) -> Tuned:
    """Add as many factors as raise the evidence."""
    while (new := _promising_factors(tuned.posterior)).size:
        prior = tuned.prior._replace(loadings=np.vstack([tuned.prior.loadings, new]))
        variances = np.vstack([prior.variances[:-1], prior.variances[-1] / 2])  # Factors take some.
        richer = tune(tuned.likelihood, prior._replace(variances=variances), tuned.rules)
        if evidence(richer) <= evidence(tuned):
            break
        tuned = richer
    return tuned


def _promising_factors(posterior: Posterior) -> Floats:
    """Return loadings for the directions in which the duals exceed what chance would give."""
    prior, moments = posterior.prior, posterior.moments
    present, (n_factors, size) = np.flatnonzero(prior.variances[-1]), prior.loadings.shape
    room = min(len(present) - 1, len(prior.noise) - 2, MAX_LOADINGS // size) - n_factors
    if room <= 0:
        return np.zeros((0, size))
    unit = np.sqrt(prior.total_variances[-1, present])
    observed, expected = (s[-1, present][:, present] * np.outer(unit, unit) for s in moments[:2])
    sizes, axes = np.linalg.eigh(expected)
    ridge = RIDGE * sizes.mean() + EPSILON
    axes /= np.sqrt(np.maximum(sizes, 0) + ridge)
    ratios, turn = np.linalg.eigh(axes.T @ (observed + ridge * np.eye(len(unit))) @ axes)

    n_draws, ranks = moments.n_draws[-1], np.arange(room)
    # The variances have grown to cover the leading directions, so each is set against the rest.
    rests = np.cumsum(ratios)[::-1][:room] / (len(present) - ranks)
    shapes = (len(present) - 1 - ranks) / np.maximum(n_draws - ranks, 1)
    edges = rests * (1 + np.sqrt(shapes)) ** 2  # Marchenko and Pastur's.
    ratios, directions = ratios[::-1], axes @ turn[:, ::-1]
    count = np.logical_and.accumulate(ratios[:room] > np.maximum(edges, 1)).sum()
    new = directions[:, :count] * np.sqrt(n_draws * (ratios[:count] - ratios[count:].mean()))
    loadings = np.zeros((count, size))
    loadings[:, present] = unit * (new / np.maximum(np.abs(new).max(axis=0), 1)).T
    return loadings
