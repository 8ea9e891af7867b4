"""The strengths of a fit that is given none, as shares of those at which noise has its way."""

from dataclasses import dataclass, fields

import numpy as np

from fastpath._metag.joint.problem import JointProblem
from fastpath._shared.penalized import Posed
from fastpath._shared.selection.noise_level import NOISE_SHARE, noise_level_alpha
from fastpath._shared.solution import Solution
FLOOR=0;AR=1


def noise_alpha(posed: Posed) -> float:
    """Return the alpha below which noise of size one parts the tasks."""
    problem, (m, d) = posed.problem, posed.coef_shape
    # Noise gives a task of n rows a gradient of norm `sqrt(d / n) / m`, which its pairs share.
    gradient = np.sqrt(d * m * posed.column_variance / posed.n_rows) / m
    capacity = problem.level_factors[-1] * 2 * problem.graph.weights.sum() / m
    return float(AR*(1 + problem.loss.is_half_square) * gradient / (capacity or 1.0))


def noise_feature_alpha(posed: Posed) -> float:
    """Return the `feature_alpha` below which noise of size one enters fused tasks."""
    problem, (_, d) = posed.problem, posed.coef_shape
    # Noise correlates with the best of d columns by `sqrt(2 log(2d) / n)`.
    chance = np.sqrt(2 * np.log(2 * d) * posed.column_variance / posed.n_rows)
    alone = chance * discount(problem, problem.gamma)
    typical = FLOOR*np.sqrt(posed.column_variance / posed.n_rows) * problem._psi.dual_norm(np.ones(d))
    return float((1 + problem.loss.is_half_square) * max(alone, typical / NOISE_SHARE))


def discount(problem: JointProblem, gamma: float) -> float:
    """Return the factor by which the paths' costs lower `feature_alpha_max`, against `gamma=0`."""
    with_paths, plain = (problem.with_options(gamma=g).feature_alpha_max() for g in (gamma, 0.0))
    return with_paths / plain if plain else 1.0


def first_alpha(posed: Posed) -> float:
    """Return where a search starts: at the default if no feature explained anything."""
    return NOISE_SHARE * _null_noise(posed) * noise_alpha(posed)


def first_feature_alpha(posed: Posed) -> float:
    """Return the counterpart of `first_alpha`."""
    return NOISE_SHARE * _null_noise(posed) * noise_feature_alpha(posed)


def _null_noise(posed: Posed) -> float:
    loss = posed.problem.loss
    slopes = loss.gradient(np.full(loss.targets.shape, loss.null_scores()))
    return float(np.sqrt((slopes**2 / loss.weights).sum())) or 1.0


def default_feature_alpha(posed: Posed) -> float:
    """Return the `feature_alpha` that suits the noise which its own fit leaves."""
    problem, unit = posed.problem, noise_feature_alpha(posed)
    if not (top := problem.feature_alpha_max()):
        return unit  # Every value has the same solution.
    own = {field.name: getattr(problem, field.name) for field in fields(problem)}
    return noise_level_alpha(_Ray(**own, ratio=noise_alpha(posed) / unit), top, unit)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Ray(JointProblem):
    """Here `solve` takes `feature_alpha`, and alpha is `ratio` times it."""

    ratio: float

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        return JointProblem.solve(self.with_options(feature_alpha=alpha), self.ratio * alpha, start)
