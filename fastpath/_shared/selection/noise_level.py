"""The alpha of a fit that is given none: just enough to hold back most of the noise.

The noise is measured by the fit's own residuals, so the two are iterated, as in the scaled lasso of
Sun and Zhang (Biometrika 99, 2012).
"""

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._shared.problem import Problem

# Of the alpha that silences all noise. That one suits selection, and shrinks too much to predict.
NOISE_SHARE = 0.5
SHARES = 1e-3, 0.8  # Of alpha_max: the least, and the most, at which something still enters.
SETTLED = 0.9  # A step that leaves this share of alpha is the last.
ROUGH_TOL = 1e-4  # The residuals' size needs two digits.


def noise_level_alpha(
    problem: Problem, alpha_max: float, noise_alpha: float, n_rows: float
) -> float:
    """Return alpha, given the `alpha_max` of pure noise whose residuals have size one.

    Residuals understate the noise by what the fit has used up of its `n_rows`.
    """
    rough, loss = problem.with_options(tol=ROUGH_TOL), problem.loss
    (least, alpha), solution = alpha_max * np.array(SHARES), None
    while not rough.separates(solution := rough.solve(alpha, solution)):
        slopes = loss.gradient(rough.scores(solution))
        variance = (slopes**2 / loss.weights).sum() / len(slopes)
        variance *= n_rows / max(n_rows - _count_sizes(solution.coef * problem.scale), 1)
        wanted = max(NOISE_SHARE * noise_alpha * np.sqrt(variance), least)
        if wanted > SETTLED * alpha:
            break
        alpha = wanted
    return float(alpha)


def _count_sizes(coef: Floats) -> int:
    """Return the degrees of freedom of a selection, in which features on one path share a size."""
    sizes = np.sort(np.append(np.linalg.norm(coef, axis=0), 0.0))
    return int(np.count_nonzero(np.diff(sizes) > ROUGH_TOL * sizes[1:]))
