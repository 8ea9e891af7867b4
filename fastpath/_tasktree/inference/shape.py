"""The shape of the cloud of tasks, beyond a variance for each column.

Its entries may be correlated, through a few factors. Noisier tasks may lie further out. And it may
have heavy tails. Each is tried only if the derivatives of the marginal likelihood point to it.
"""

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._tasktree.inference.hyperprior import spread_of_tasks
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.inference.variances import Rules, Tuned, tune

FACTOR_COST = 1.0  # In nats, on top of what the freedom of its loadings costs.
SCALES_COST = 1.0  # The same for unequal scales.
MAX_LOADINGS = 1000  # Each step of scoring solves a system of this order.
DECISIVE = 10.0  # After factors that gain less, no more are sought.
RIDGE = 1e-3  # Of the mean information. Directions with less are not searched for a factor.


def evidence(tuned: Tuned) -> float:
    """Return the log evidence, less the price of the shape."""
    n_factors, has_scales = tuned.prior.loadings.shape[1], bool(np.ptp(tuned.prior.scales))
    return tuned.log_evidence - FACTOR_COST * n_factors - SCALES_COST * has_scales


def enrich(tuned: Tuned, rules: Rules) -> Tuned:
    """Return the best shape. Factors and heavy tails can pass for each other, so both go first."""
    tuned = _follow_noise(tuned, rules)
    correlated = _correlate(tuned, rules)
    starts = [tuned] if correlated is tuned else [tuned, correlated]
    return max((_with_tails(start, rules) for start in starts), key=evidence)


def _follow_noise(tuned: Tuned, rules: Rules) -> Tuned:
    """Make each task's scale a power of its noise variance, up to the first.

    Otherwise a task that is far out is put down to noise alone, and is shrunk the most.
    """
    if not tuned.prior.tasks_deviate or np.ptp(tuned.prior.scales):
        return tuned
    # What a task's own fit leaves unexplained is independent of how far out the task seems to be.
    likelihood, strength = tuned.posterior.likelihood, tuned.noise_strength
    spare = likelihood.counts - np.count_nonzero(likelihood.design.diagonal(0, 1, 2), axis=1)
    squares = likelihood.unexplained / np.exp(np.log(tuned.prior.noise).mean())
    logs, power = np.log((strength + squares) / (strength + np.maximum(spare, 0.0))), 0.0
    while True:  # Fisher scoring in the power.
        gradients, information = (by_task[1] for by_task in tuned.posterior.moments[-2:])
        logs -= information @ logs / (information.sum() + 1e-300)
        slope, curvature = gradients @ logs, information @ logs**2 + 1e-300
        step = float(np.clip(power + slope / curvature, 0.0, 1.0)) - power
        if step * (slope - step * curvature / 2) < SCALES_COST:
            return tuned
        power += step
        prior = tuned.prior._replace(scales=np.exp(power * logs))
        if evidence(trial := tune(likelihood, prior, rules)) <= evidence(tuned):
            return tuned
        tuned = trial


def _with_tails(tuned: Tuned, rules: Rules) -> Tuned:
    prior, moments = tuned.prior, tuned.posterior.moments
    if prior.scale_spread or not prior.tasks_deviate:
        return tuned
    seen = moments.gradients[1] + moments.information[1]
    if not (spread := spread_of_tasks(seen, moments.information[1])):
        return tuned
    spread += float(np.log(prior.scales).var())
    heavy = tune(tuned.posterior.likelihood, prior._replace(scale_spread=spread), rules)
    return max(tuned, heavy, key=evidence)


def _correlate(tuned: Tuned, rules: Rules) -> Tuned:
    """Add as many factors as raise the evidence."""
    while (new := _promising_factors(tuned.posterior)).size:
        prior, likelihood, before = tuned.prior, tuned.posterior.likelihood, evidence(tuned)
        variances = np.vstack([prior.variances[:-1], prior.variances[-1] / 2])  # Factors take some.
        for count in dict.fromkeys([new.shape[1], 1]):  # All at once is quicker, if it works.
            if evidence(tuned) == before:
                loadings = np.hstack([prior.loadings, new[:, :count]])
                start = prior._replace(variances=variances, loadings=loadings)
                tuned = max(tuned, tune(likelihood, start, rules), key=evidence)
        if not evidence(tuned) > before + DECISIVE:
            break
    return tuned


def _promising_factors(posterior: Posterior) -> Floats:
    """Return loadings for the directions in which the duals exceed what chance would give."""
    prior, moments = posterior.prior, posterior.moments
    present, (size, n_factors) = np.flatnonzero(prior.variances[-1]), prior.loadings.shape
    room = min(len(present) - 1, len(prior.noise) - 2, MAX_LOADINGS // size) - n_factors
    if room <= 0 or not prior.tasks_deviate:
        return np.zeros((size, 0))
    unit = np.sqrt(prior.total_variances[-1, present])
    observed, expected = (s[-1, present][:, present] * np.outer(unit, unit) for s in moments[:2])
    sizes, axes = np.linalg.eigh(expected)
    ridge = RIDGE * sizes.mean() + 1e-12
    axes /= np.sqrt(np.maximum(sizes, 0) + ridge)
    ratios, turn = np.linalg.eigh(axes.T @ (observed + ridge * np.eye(len(unit))) @ axes)

    freedom, ranks = moments.freedom[posterior.at(-1)], np.arange(room)
    n_draws = freedom.sum() ** 2 / (freedom @ freedom + 1e-300)
    # The variances have grown to cover the leading directions, so each is set against the rest.
    rests = np.cumsum(ratios)[::-1][:room] / (len(present) - ranks)
    shapes = (len(present) - 1 - ranks) / np.maximum(n_draws - ranks, 1)
    edges = rests * (1 + np.sqrt(shapes)) ** 2  # Marchenko and Pastur's.
    ratios, directions = ratios[::-1], axes @ turn[:, ::-1]
    count = np.logical_and.accumulate(ratios[:room] > np.maximum(edges, 1)).sum()
    new = directions[:, :count] * np.sqrt(n_draws * (ratios[:count] - ratios[count:].mean()))
    loadings = np.zeros((size, count))
    loadings[present] = unit[:, None] * new / np.maximum(np.abs(new).max(axis=0), 1)
    return loadings
