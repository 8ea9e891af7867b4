"""The strengths of a fit that is given none, from those at which noise has its way."""

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._shared.penalized import Posed
from fastpath._shared.selection.noise_level import NOISE_SHARE

REFITS = 2  # Each measures the noise better. With more, a wide fit drifts towards interpolation.
REFIT_TOL = 1e-2  # The residuals' size needs two digits.


def noise_alpha(posed: Posed) -> float:
    """Return the alpha below which noise of size one parts the tasks."""
    problem, (m, d) = posed.problem, posed.coef_shape
    # Noise gives a task of n rows a gradient of norm `sqrt(d / n) / m`, which its pairs share.
    gradient = np.sqrt(d * m * posed.column_variance / posed.n_rows) / m
    capacity = problem.level_factors[-1] * 2 * problem.graph.weights.sum() / m
    return float((1 + problem.loss.is_half_square) * gradient / (capacity or 1.0))


def noise_feature_alpha(posed: Posed, n_models: int = 1) -> float:
    """Return the `feature_alpha` below which noise of size one enters so many separate models.

    A feature's gain from noise is the norm of `n_models` standard normal numbers, in units of one
    correlation's standard error. The paths' costs are taken to discount the largest of those as
    they do the data's. Long paths are cheap, so `NOISE_SHARE` of it must exceed a typical gain too.
    """
    problem, d = posed.problem, posed.coef_shape[1]
    with_paths, plain = (
        problem.feature_alpha_max(),
        problem.with_options(gamma=0.0).feature_alpha_max(),
    )
    largest = _largest_gain(n_models, d) * (with_paths / plain if plain else 1.0)
    typical = np.sqrt(n_models) * problem.psi.dual_norm(np.ones(d))
    unit = (1 + problem.loss.is_half_square) * np.sqrt(posed.column_variance / posed.n_rows)
    return float(unit * max(largest, typical / NOISE_SHARE))


def unit_strengths(posed: Posed) -> Floats:
    """Return the joint model's alpha and `feature_alpha` for noise of size one.

    If the gradient at zero stands out more from noise when the tasks are pooled, alpha suits the
    noise in all features. Otherwise the tasks differ: `feature_alpha` must keep out each one's own
    noise, and alpha suits the noise in as many features as a task has rows.
    """
    problem, (m, d) = posed.problem, posed.coef_shape
    pooled = problem.feature_alpha_max(pooled=True) / _largest_gain(1, d)
    if pooled >= problem.feature_alpha_max() / _largest_gain(m, d):
        return np.array([noise_alpha(posed), NOISE_SHARE * noise_feature_alpha(posed)])
    in_use = np.sqrt(min(posed.n_rows / (m * d), 1.0))
    return NOISE_SHARE * np.array([in_use * noise_alpha(posed), noise_feature_alpha(posed, m)])


def first_strengths(posed: Posed) -> list[float]:
    """Return alpha and `feature_alpha` as if all of y were noise. A search starts there."""
    loss = posed.problem.loss
    return (unit_strengths(posed) * _noise(posed, loss.null_scores()[:, None])).tolist()


def default_feature_alpha(posed: Posed) -> float:
    """Return the `feature_alpha` that suits the noise which a fit leaves."""
    unit, strengths, solution = unit_strengths(posed), first_strengths(posed), None
    for _ in range(REFITS):
        problem = posed.problem.with_options(feature_alpha=strengths[1], tol=REFIT_TOL)
        solution = problem.solve(strengths[0], solution)
        strengths = (unit * _noise(posed, problem.scores(solution))).tolist()
    return strengths[1]


def _largest_gain(n_models: int, n_features: int) -> float:
    """Return about the largest of `n_features` norms of `n_models` standard normal numbers."""
    tail = np.log(2 * n_features)
    return float(np.sqrt(n_models - 1 + 2 * np.sqrt((n_models - 1) * tail) + 2 * tail))


def _noise(posed: Posed, scores: Floats) -> float:
    loss = posed.problem.loss
    slopes = loss.gradient(np.broadcast_to(scores, loss.targets.shape))
    return float(np.sqrt((slopes**2 / loss.weights).sum())) or 1.0
