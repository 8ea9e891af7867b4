"""What is kept of a posterior: its prior, fixed effects, likelihood and typical task."""

from typing import Any

import numpy as np

from fastpath._shared.arrays import EPSILON, TINY, Floats
from fastpath._tasktree.inference.model import Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.inference.variances import Tuned
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.quadrature import Quadrature

OUTLYING = 3.0  # Beyond so many median distances, a task counts less towards the typical one.
REWEIGHTINGS, SAME_SHARES = 10, 0.01  # They end sooner if the tasks' shares move so little in all.
LEAST_KEPT = 0.1  # Of the root's precision, where the rows cannot tell its size from a variance.


def prior_fields(panel: Panel, tuned: Tuned, prior: Prior) -> dict[str, Any]:
    """Describe the prior of the problem that was solved."""
    units, (gradient, information), noise = panel.units, tuned.posterior.moments.noise, 1.0
    if tuned.rules.least_noise:  # The pooled squares over their degrees of freedom.
        pooled = prior.noise @ (gradient + information) / max(information.sum(), EPSILON)
        noise = float(np.clip(pooled, prior.noise.min(), 2 * prior.noise.max() - prior.noise.min()))
    size, mean = len(prior.mean), units.to_user(prior.mean)
    mean[:, 0] += panel.base
    factors = np.sqrt(prior.variances)[:, None] * np.eye(size + len(prior.loadings), size)
    factors[-1, size:] = prior.loadings
    return {
        "prior_mean_": mean[units.output],
        "prior_factors_": units.to_user(factors)[..., units.output, :],
        "penalty_factors_": 1 / prior.scales,
        "noise_variance_": noise,
        "noise_variances_": prior.noise,
        "noise_strength": tuned.noise_strength,
        "noise_freedom": 2 * information,
        "total_weight_": float(tuned.likelihood.counts.sum()),
        "common_features_": units.common,
        "feature_offset_": units.offset,
        "feature_scale_": units.scale,
        "basis": units.basis,
        "has_intercept": units.has_intercept,
    }


def marginal_fields(panel: Panel, tuned: Tuned, solved: Posterior) -> dict[str, Any]:
    """Return the log likelihood of the root and the variances, and the fixed effects.

    Those are the root's estimates, not shrunk, their standard errors and their degrees of freedom.
    The last are Satterthwaite's, from how much of each variance is due to the components, of which
    there may be few, and how much to the noise.
    """
    units, prior, root = panel.units, tuned.prior, tuned.posterior.levels[0]
    # Holding the root at its mean spares its penalty, and the cost of integrating it out.
    total = (
        tuned.posterior.log_likelihood + float(root.log_det + np.vdot(root.duals, root.means)) / 2
    )
    (mean, covariance), (_, wider) = _least_squares(tuned, 1.0), _least_squares(tuned, 2.0)
    variances = units.user_variances(np.array([covariance, wider])) + TINY
    share = np.clip(variances[1] / variances[0] - 1, EPSILON, 1.0)
    inverse = share**2 / max(int(prior.groups[1].max()), 1)
    if tuned.rules.least_noise:
        inverse += (1 - share) ** 2 / max(2 * tuned.posterior.moments.noise.information.sum(), 1.0)
    if not panel.loss.is_quadratic:
        quadrature = Quadrature(panel, solved)
        total, coupling = total + quadrature.log_ratio, quadrature.coupling()
        moves = covariance @ coupling  # Sherman and Morrison's formula.
        covariance += np.outer(moves, moves) / max(1 - float(moves @ coupling), LEAST_KEPT)
        variances[0] = units.user_variances(covariance)
    estimates = units.at_origin(units.to_user(mean))
    estimates[:, 0] += panel.base
    return {
        "fixed_effects": np.array([estimates, np.sqrt(variances[0]), 1 / inverse]),
        "log_likelihood_": total + panel.loss.saturated_log_likelihood(),
    }


def _least_squares(tuned: Tuned, factor: float) -> tuple[Floats, Floats]:
    """Return the root's mean and covariance under a flat prior, with the other S times `factor`."""
    variances, loadings = factor * tuned.prior.variances, factor**0.5 * tuned.prior.loadings
    variances[0] = tuned.rules.ceiling
    flat = Posterior(tuned.likelihood, tuned.prior._replace(variances=variances, loadings=loadings))
    return flat.root, flat.levels[0].covariances()[0]


def unseen_fields(panel: Panel, posterior: Posterior, covariances: Floats) -> dict[str, Any]:
    """The typical task is the tasks' mean, in which those with outlying slopes count less."""
    models, units = posterior.models, panel.units
    slopes, m = models[:, units.layout.varying], len(models)
    shares = np.full(m, 1 / m)
    for _ in range(REWEIGHTINGS):
        distances = np.sqrt(np.square(slopes - shares @ slopes).sum(axis=1)) + TINY
        weights = np.minimum(OUTLYING * np.sort(distances)[m // 2] / distances, 1) ** 2
        last, shares = shares, weights / weights.sum()
        if np.abs(shares - last).sum() < SAME_SHARES:
            break
    typical = shares @ models
    spread = (models - typical).T @ (models - typical) / m + covariances.mean(axis=0)
    table = units.at_origin(units.to_user(typical))
    intercept = table[:, 0] + panel.base
    return {
        "common_coef": table[units.output, 1:],
        "common_intercept": float(intercept[0]) if units.n_outputs == 1 else intercept,
        "unseen_covariance": spread * (m + 1) / max(m - 1, 2),
    }
