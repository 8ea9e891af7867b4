"""The strengths of a fit that is given none, from those at which noise has its way."""

import numpy as np

from fastpath._metag.smooth.intercepts import unbounded_sides
from fastpath._shared.arrays import Floats
from fastpath._shared.penalized import Posed
from fastpath._shared.selection.noise_level import NOISE_SHARE
from fastpath._shared.selection.search import Options

MOST_SHRINKAGE = 10.0  # By default, an intercept keeps a tenth of what its own rows say, at least.


def default_shrinkage(posed: Posed, chooses_alpha: bool) -> Options:
    """Return l2 and intercept_l2. Beside a given alpha, they only keep the optimum finite."""
    problem, loss = posed.problem, posed.problem.loss
    unit_prior = problem.data.n_tasks / posed.n_rows  # On one task's intercept.
    if not chooses_alpha:
        is_unbounded = not loss.is_coercive and unbounded_sides(loss, problem.data).any()
        return {
            "l2": posed.unit_ridge if problem.classify and not loss.is_coercive else 0.0,
            "intercept_l2": unit_prior if is_unbounded and problem.fit_intercept else 0.0,
        }
    null = np.full(loss.targets.shape, loss.null_scores())
    curvature = float(loss.curvature(null).diagonal.sum()) or 1.0
    ratio = _noise_over_differences(posed, loss.gradient(null)[0], curvature)
    curvature *= 1 + loss.is_half_square
    return {  # Under this l2, the columns together explain about as much as the noise does.
        "l2": curvature * problem.data.n_features * posed.unit_ridge,
        "intercept_l2": curvature * ratio * problem.fit_intercept,
    }


def _noise_over_differences(posed: Posed, slopes: Floats, curvature: float) -> float:
    """Return the variance that noise gives a task's mean over the variance of the true means.

    It is the one-way analysis of variance of the loss's `slopes` at the best constant.
    """
    data, loss, (m, _) = posed.problem.data, posed.problem.loss, posed.coef_shape
    between = data.task_sums(slopes) ** 2 @ (1 / data.task_sums(loss.weights))
    within = (slopes @ (slopes / loss.weights) - between) / max(posed.n_rows - m, 1)
    if not loss.is_coercive:  # Classes and counts have at least the noise of their likelihood.
        within = max(within, curvature / posed.n_rows)
    if m == 1 or within <= 0:
        return 1 / MOST_SHRINKAGE
    return float(within / max(between / (m - 1) - within, within / MOST_SHRINKAGE))


def noise_alpha(posed: Posed) -> float:
    """Return the alpha below which noise of size one parts the tasks."""
    problem, (m, d) = posed.problem, posed.coef_shape
    # Noise gives a task of n rows a gradient of norm `sqrt(d / n) / m`, which its pairs share.
    gradient = np.sqrt(d * m * posed.column_variance / posed.n_rows) / m
    capacity = problem.level_factors[-1] * 2 * problem.graph.weights.sum() / m
    return float((1 + problem.loss.is_half_square) * gradient / (capacity or 1.0))


def noise_feature_alpha(posed: Posed, n_models: int = 1) -> float:
    """Return the `feature_alpha` below which noise of size one enters so many separate models.

    The paths' costs are taken to discount the largest gain of noise as they do that of the data.
    """
    problem, d = posed.problem, posed.coef_shape[1]
    plain = problem.with_options(gamma=0.0).feature_alpha_max()
    discount = problem.feature_alpha_max() / plain if plain else 1.0
    unit = (1 + problem.loss.is_half_square) * np.sqrt(posed.column_variance / posed.n_rows)
    return float(unit * discount * _largest_gain(n_models, d))


def first_strengths(posed: Posed) -> list[tuple[float, float]]:
    """Return the two pairs of alpha and `feature_alpha` from which a joint search starts.

    Both take all of y for noise. For similar tasks, alpha suits the noise in all features. For
    tasks that differ, `feature_alpha` must keep out each one's own noise, and alpha suits the noise
    in as many features as a task has rows.
    """
    loss, (m, d) = posed.problem.loss, posed.coef_shape
    slopes = loss.gradient(np.full(loss.targets.shape, loss.null_scores()))
    noise = float(np.sqrt((slopes**2 / loss.weights).sum())) or 1.0
    alpha, in_use = noise * noise_alpha(posed), min(posed.n_rows / (m * d), 1.0) ** 0.5
    pooled, apart = (NOISE_SHARE * noise * noise_feature_alpha(posed, n) for n in (1, m))
    return [(alpha, pooled), (NOISE_SHARE * in_use * alpha, apart)]


def _largest_gain(n_models: int, n_features: int) -> float:
    """Return about the largest of `n_features` norms of `n_models` standard normal numbers."""
    tail = np.log(2 * n_features)
    return float(np.sqrt(n_models - 1 + 2 * np.sqrt((n_models - 1) * tail) + 2 * tail))
