"""What is kept of a posterior: its prior, fixed effects, likelihood and typical task."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from fastpath._shared.arrays import Floats
from fastpath._tasktree.inference.algebra import GRAM_ROUNDING
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.learn import Draft
from fastpath._tasktree.quadrature import integrate

OUTLYING = 3.0  # Beyond so many median distances, a task counts less towards the typical one.
REWEIGHTINGS = 10
LEAST_KEPT = 0.1  # Of the root's precision, where the rows cannot tell its size from a variance.


def prior_fields(draft: Draft, solved: Posterior, root: Floats) -> dict[str, Any]:
    """Describe the prior of the problem that was solved, whose root is centred on `root`."""
    panel, prior, units = draft.panel, solved.prior, draft.panel.units

    def table(models: Floats, base: Floats | float) -> Floats:
        coef, heights = units.to_user(models)
        return np.concatenate([(heights + base)[..., None], coef], axis=-1)[..., units.output, :]

    counts, moments = solved.likelihood.counts, draft.tuned.posterior.moments
    freedom, noise = 2 * moments.information[0], 1.0
    if draft.rules.least_noise:  # The pooled squares over their degrees of freedom.
        pooled = prior.noise @ (2 * moments.gradients[0] + freedom) / max(freedom.sum(), 1e-8)
        noise = float(np.clip(pooled, prior.noise.min(), 2 * prior.noise.max() - prior.noise.min()))
    return {
        "prior_mean_": table(root, panel.base),
        "prior_factors_": table(prior.factors, 0.0),
        "penalty_factors_": 1 / prior.scales,
        "noise_variance_": noise,
        "noise_variances_": prior.noise,
        "noise_strength": draft.tuned.noise_strength,
        "noise_freedom": freedom,
        "total_weight_": float(counts.sum()),
        "common_features_": units.common,
        "feature_offset_": units.offset,
        "feature_scale_": units.scale,
        "basis": units.basis,
        "has_intercept": units.has_intercept,
    }


def marginal_fields(draft: Draft) -> dict[str, Any]:
    """Return the fixed effects, and the log likelihood of the root and the variances."""
    loss, posterior = draft.panel.loss, draft.tuned.posterior
    total, coupling = posterior.held().log_likelihood, np.zeros(len(posterior.prior.loadings))
    if loss.is_quadratic:
        total -= loss.weights.sum() * np.log(2 * np.pi) / 2
    else:
        _, log_ratio, coupling = integrate(draft.panel, posterior, 1.0, holds_root=True)
        total += log_ratio
    if draft.panel.has_counts:  # A deviance leaves out the likelihood of an exact fit.
        total += loss.weights @ (xlogy(y := loss.targets[0], y) - y - gammaln(y + 1))
    return {"fixed_effects": _fixed_effects(draft, coupling), "log_likelihood_": float(total)}


def _fixed_effects(draft: Draft, coupling: Floats) -> Floats:
    """Return the root's estimates, standard errors and degrees of freedom: (3, outputs, 1 + d).

    The estimates are not shrunk. The degrees of freedom are Satterthwaite's, from how much of each
    variance is due to the components, of which there may be few, and how much to the noise.
    """
    posterior, prior, units = draft.tuned.posterior, draft.tuned.prior, draft.panel.units
    doubled = prior._replace(variances=2 * prior.variances, loadings=2**0.5 * prior.loadings)
    mean, covariance = _least_squares(posterior, draft.rules.ceiling)
    wider = _least_squares(Posterior(posterior.likelihood, doubled), draft.rules.ceiling)
    variances = units.user_variances(np.array([covariance, wider[1]])) + 1e-300
    share = np.clip(variances[1] / variances[0] - 1, 1e-8, 1.0)
    inverse = share**2 / max(int(prior.groups[1].max()), 1)
    if draft.rules.least_noise:
        inverse += (1 - share) ** 2 / max(2 * float(posterior.moments.information[0].sum()), 1.0)
    moves = covariance @ coupling  # Sherman and Morrison's formula.
    covariance += np.outer(moves, moves) / max(1 - float(moves @ coupling), LEAST_KEPT)
    estimates = np.tensordot(mean, units.user_map(), 1)
    estimates[:, 0] += draft.panel.base
    return np.array([estimates, np.sqrt(units.user_variances(covariance)), 1 / inverse])


def _least_squares(posterior: Posterior, ceiling: float) -> tuple[Floats, Floats]:
    children, nodes = posterior.at(1), posterior.nodes
    precision = nodes.precision[children].sum(axis=0)
    shift = np.einsum("njk,nj->k", nodes.design[children], nodes.targets[children])
    ridge = 1 / ceiling + GRAM_ROUNDING * np.diag(precision)
    covariance = np.linalg.inv(precision + np.diag(ridge))
    return covariance @ shift, covariance


def unseen_fields(draft: Draft, covariances: Floats) -> dict[str, Any]:
    """The typical task is the tasks' mean, in which those with outlying slopes count less."""
    models, units = draft.tuned.posterior.models, draft.panel.units
    slopes, m = models[:, draft.tuned.prior.layout.varying], len(models)
    shares = np.full(m, 1 / m)
    for _ in range(REWEIGHTINGS):
        distances = np.sqrt(np.square(slopes - shares @ slopes).sum(axis=1)) + 1e-300
        weights = np.minimum(OUTLYING * np.sort(distances)[m // 2] / distances, 1) ** 2
        last, shares = shares, weights / weights.sum()
        if np.abs(shares - last).sum() < 0.01:
            break
    typical = shares @ models
    spread = (models - typical).T @ (models - typical) / m + covariances.mean(axis=0)
    coef, heights = units.to_user(typical)
    intercept = heights + draft.panel.base - coef @ units.offset
    return {
        "common_coef": coef[units.output],
        "common_intercept": float(intercept[0]) if units.n_outputs == 1 else intercept,
        "unseen_covariance": spread * (m + 1) / max(m - 1, 2),
    }
