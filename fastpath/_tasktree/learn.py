"""From rows to a prior: where its variances start, and how they settle under a link."""

import numpy as np

from fastpath._shared.arrays import EPSILON, Ints
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.inference.variances import Rules, Tuned, tune
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.quadrature import Quadrature
from fastpath._tasktree.units import AMPLE_ROWS

# In nats. A plain model is tuned more finely, since its few variances are what is reported.
NEGLIGIBLE, NEGLIGIBLE_PER_TASK, PLAIN_NEGLIGIBLE = 0.05, 2e-4, 1e-6
MAX_INTEGRATIONS = 100  # Nearly all fits need under ten. The rest circle about their answer.
NEAR = 0.7  # A step of which so much is taken moves no score by as much as 1.
SETTLED = 4  # New quadratics that change less than so many negligible steps are the last.
LEAST_SHARE = 0.25  # Of the way to new quadratics, when whole steps overshoot.
STARTING_SHARE = 0.2  # Of the scores' variance, which each level is first thought to explain.
CEILING, LINK_CEILING = 1e4, 1e2  # Variances that shrink nothing: over y's, or of a log or logit.
# Floors on the noise, without which a task that is fitted exactly would get an infinite weight:
# a share of y's variance within the tasks, and of a quiet task's noise.
EXACT_SHARE, QUIET_SHARE = 1e-8, 0.01
OVERDISPERSED = 3.0  # Counts get noise variances if they exceed Poisson's by so many errors.


def first_tuning(panel: Panel, groups: Ints, is_plain: bool) -> Tuned:
    """Tune a variance for each column at each of these levels.

    A *plain* model has one level, one noise variance, and fixed effects that are not shrunk.
    """
    if panel.loss.is_quadratic:
        likelihood, prior, least_noise = _start_of_numbers(panel, groups)
        ceiling = CEILING * (prior.noise[0] + prior.variances.sum())
    else:
        prior, ceiling, least_noise = _first_prior(panel, groups, 1.0, 1.0, 1.0), LINK_CEILING, 0.0
        likelihood = _first_quadratics(panel, prior)
    heights, n_slopes = prior.layout.heights, np.sum(~prior.layout.heights)
    # Shrinking one or two slopes gains nothing, as Stein showed.
    is_flat = bool(n_slopes <= 2 or (is_plain and likelihood.counts.sum() >= AMPLE_ROWS * n_slopes))
    prior.variances[0, heights | is_flat] = ceiling
    precision = np.square(likelihood.design).sum() / likelihood.centres.size / prior.noise[0]
    floor = 1 / max(precision, 1 / ceiling)
    negligible = NEGLIGIBLE + NEGLIGIBLE_PER_TASK * len(prior.noise)
    if is_plain:
        prior, negligible = prior.without(1), PLAIN_NEGLIGIBLE
    rules = Rules(floor, ceiling, float(least_noise), is_plain, is_flat, negligible)
    tuned = settle(panel, tune(likelihood, prior, rules))
    if panel.has_counts and not is_plain and (ratio := dispersion(tuned)) > 1:
        prior = tuned.prior._replace(noise=ratio * prior.noise)
        tuned = settle(panel, tune(tuned.likelihood, prior, rules._replace(least_noise=1.0)))
    return tuned


def settle(panel: Panel, tuned: Tuned) -> Tuned:
    """Alternate matching quadratics to the loss with tuning the variances on them."""
    rules, share, last_change = tuned.rules, 1.0, np.inf
    # A plain model maximises over its fixed effects, as is usual beyond the squared loss.
    holds_root = rules.is_plain and rules.has_flat_root
    for _ in range(0 if panel.loss.is_quadratic else MAX_INTEGRATIONS):
        before, prior = tuned.posterior, tuned.prior
        quadrature = Quadrature(panel, before.held() if holds_root else before, share)
        likelihood = quadrature.quadratics()
        if holds_root:
            tuned = tune(likelihood, prior.held_at(Posterior(likelihood, prior).root), rules)
            freed = prior._replace(variances=np.r_[prior.variances[:1], tuned.prior.variances[1:]])
            tuned = tuned._replace(posterior=Posterior(likelihood, freed))
        else:
            tuned = tune(likelihood, prior, rules)
        # The loss itself measures the step: a quadratic would miss one into rising curvature.
        start, end = panel.scores(quadrature.models), panel.scores(tuned.posterior.models)
        slopes = panel.loss.gradient(end) - panel.loss.gradient(start)
        change = np.vdot(slopes, (end - start) / tuned.prior.noise[panel.tasks]) / 2
        if change < SETTLED * rules.negligible:
            break
        share, last_change = max(share / 2, LEAST_SHARE) if change > last_change else share, change
    return tuned


def dispersion(tuned: Tuned) -> float:
    """Return the variance of the counts over the model's, or 1 if it is not clearly more."""
    gradients, information = tuned.posterior.moments.noise
    # Where a fit uses up the rows, what is left of them is still allowed one degree of freedom.
    squares, freedom = 2 * (gradients + information).sum(), np.maximum(2 * information, 1.0).sum()
    return (
        float(squares / freedom)
        if squares > freedom + OVERDISPERSED * np.sqrt(2 * freedom)
        else 1.0
    )


def _start_of_numbers(panel: Panel, groups: Ints) -> tuple[Likelihood, Prior, float]:
    """Return the likelihood, a first prior and the least noise."""
    counts, heights = panel.counts, panel.units.layout.heights
    deviations = panel.loss.targets[0] - panel.loss.shifted(panel.base)
    means = panel.data.task_sums(panel.loss.weights * deviations) / counts * heights.any()
    likelihood = panel.expand(means[:, None] * heights)  # So a large mean costs no digits.
    squares = panel.loss.weights @ (deviations - means[panel.tasks]) ** 2 / counts.sum()
    between, size = float(means @ means / len(means)), float(panel.base[0] ** 2)
    # If y is constant in each task, its rounding stands in for its variance there.
    within = max(squares, EPSILON * between, EPSILON**1.5 * size) or 1.0
    least_noise, noise = EXACT_SHARE * within, within + between * len(counts) / counts.sum()
    if (has_spare := (spare := counts - len(heights)) >= 2).any():  # Each task's own fit shows it.
        own = np.sort(likelihood.unexplained[has_spare] / spare[has_spare])
        least_noise += QUIET_SHARE * own[len(own) // 4]
        noise = max(own.mean(), 2 * least_noise)
    between += noise / counts.mean()
    return likelihood, _first_prior(panel, groups, max(within, noise), between, noise), least_noise


def _first_prior(panel: Panel, groups: Ints, within: float, between: float, noise: float) -> Prior:
    layout, (n_levels, m) = panel.units.layout, groups.shape
    slope = within / max(panel.data.n_features, 1)
    own = STARTING_SHARE * slope * layout.varying + between * layout.heights
    variances = np.tile(own * (m > 1) / (n_levels - 1), (n_levels, 1))
    variances[0] = np.where(layout.heights, between, slope)
    return Prior(
        layout, groups, 0 * own, variances, np.zeros((0, len(own))), np.ones(m), np.full(m, noise)
    )


def _first_quadratics(panel: Panel, prior: Prior) -> Likelihood:
    """Return Laplace's quadratics, from a few steps of Newton's method."""
    models = np.zeros((len(prior.noise), len(prior.mean)))
    for _ in range(MAX_INTEGRATIONS):
        step = Posterior(panel.expand(models), prior).models - models
        models = models + (length := panel.step_lengths(step).min()) * step
        if length > NEAR:
            break
    return panel.expand(models, bounded=True)
