"""The duality gap of a psi fit.

Take any `dual` that is orthogonal to the basis, and split minus its gradient in the coefficients as
`-X' dual = v + u` with `dual_norm(v) <= alpha`. Weak duality then bounds the error of the objective
at (w, b) by three non-negative terms,

    fenchel_gap(z, dual) + [alpha*psi(w) - v.w] + [l2/2*||w||^2 + ||u||^2/(2*l2) - u.w].

Without a ridge, u must be zero. Under `w >= 0` only the positive parts of v and u count in the
norms. Each condition is checked here, so it does not matter how `dual` was found.
"""

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.smooth import ROUNDING, Smooth
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.diagnosis import Gap

_ORTHOGONAL = 1000.0  # In roundings: what a solve for b leaves of a product with the basis.


def duality_gap(
    smooth: Smooth,
    penalty: GraphPenalty,
    alpha: float,
    iterate: Iterate,
    margins: Floats | float = 1.0,
) -> Gap:
    """Bound the error of `iterate`. Each gain is raised by so many `margins` of its rounding."""
    (w, b, z), dual, gradient, l2 = iterate.point, iterate.dual, iterate.gradient, smooth.l2
    no_bound = Gap(iterate.objective(alpha), np.inf, 0.0, smooth.resolution)
    error = ROUNDING * smooth.size(dual)  # Of a product of `dual` with a column of unit norm.
    leak = np.abs(dual.dot(smooth.span.basis.T))
    if not leak.max(initial=0.0) <= _ORTHOGONAL * error:
        return no_bound

    free, noise = penalty.free_nodes(alpha), (error * margins) * smooth.features.norms
    gains = np.where(w != 0, np.abs(gradient), -gradient) if penalty.positive else np.abs(gradient)
    gains = priced = np.maximum(gains + noise, 0.0)
    if free.any():
        if not l2 and gains[free].any():
            return no_bound
        priced, gradient = np.where(free, 0.0, gains), np.where(free, 0.0, gradient)
    scale = penalty.feasible_scale(priced, alpha)
    # Scaling v back scales the dual point with it, or leaves the difference to the ridge.
    excess = np.inf
    for dual_scale in {scale, 1.0} if l2 else {scale}:
        terms = smooth.loss.fenchel_gap(z, dual_scale * dual)
        if l2:  # The last term is `||u - l2*w||^2 / (2*l2)`.
            misses = dual_scale * gains - scale * priced + (1 - dual_scale) * l2 * np.abs(w)
            terms += float(misses @ misses) / (2 * l2)
        excess = min(excess, terms)
    excess += alpha * iterate.cover.psi + scale * float(gradient.dot(w))
    used = (w != 0).nonzero()[0]
    rounding = np.abs(noise[used]).dot(np.abs(w[used])) + np.vdot(leak, np.abs(b))
    rounding += _allowance(smooth, iterate, used, error) + ROUNDING * no_bound.objective
    return Gap(no_bound.objective, excess, float(rounding), smooth.resolution)


def _allowance(smooth: Smooth, iterate: Iterate, used: Ints, error: float) -> float:
    """Allow for rounding in the covariates' basis and in the intercept, and for compression."""
    (w, b, _), features, span = iterate.point, smooth.features, smooth.span
    coef, centres = np.abs(b.dot(span.mixing)).sum(axis=0), features.design.centres
    drift = np.abs(centres[features.columns[used]]).dot(np.abs(w[used])) + span.raw_sizes.dot(coef)
    in_intercept = 0.5 * (ROUNDING * drift) ** 2 * iterate.hessian.curvature.diagonal.sum()
    return error * coef.dot(span.sizes) + in_intercept + 2 * smooth.distortion * iterate.value
