"""The smooth part alone, minimised over a given support."""

import numpy as np
from scipy import linalg, optimize

from fastpath._pathcoding.solvers.descent import ProximalGradient, Subproblem
from fastpath._pathcoding.solvers.features import Features, GatheredFeatures
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import LEAST_DIAGONAL
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.newton import Direction, damped_newton

MAX_FACTORISED = 600  # Nodes. Beyond this, descent is quicker than factorising at every step.
_MAX_DESCENT_STEPS, _FORCING = 200, 1e-4  # For one model, whose error is to fall to this share.
_PRECISION = 1e-11  # The share of the objective that the last step may promise.
_DAMPINGS = np.append(0.0, np.geomspace(1e-15, 1.0, 16))
_LEAST_PIVOT = 1e-7  # The root of the rounding error of a Gram matrix with a unit diagonal.
_SAFE_PIVOT = 1e-3  # With no smaller one, a Newton step on a quadratic leaves nothing to refine.


def hessian_of(model: Expansion[GatheredFeatures]) -> Floats:
    """Return the Hessian of the loss and the ridge term."""
    hessian = model.hessian.matrix(model.smooth.features)
    hessian.flat[:: len(hessian) + 1] += model.smooth.l2
    return hessian


def scaled_factor(model: Expansion[GatheredFeatures]) -> tuple[Floats, Floats]:
    """Return R and s such that the Hessian is `diag(s) R'R diag(s)`, damped if it is singular."""
    hessian, smooth = hessian_of(model), model.smooth
    curvature = float((model.hessian.curvature.diagonal / smooth.loss.weights).max())
    least = LEAST_DIAGONAL * curvature * smooth.features.norms**2
    scales = np.sqrt(np.maximum(hessian.diagonal(), least))
    scales[scales == 0] = 1.0
    return damped_cholesky(hessian / scales / scales[:, None]), scales


def damped_cholesky(matrix: Floats) -> Floats:
    """Return the upper factor of a matrix with a diagonal near one, damped as little as will do."""
    for damping in _DAMPINGS:
        factor, failed = linalg.lapack.dpotrf(matrix + damping * np.eye(len(matrix)))
        if not failed and factor.diagonal().min() > _LEAST_PIVOT:
            break
    return factor


def refit(
    smooth: Smooth[Features], start: Point, nodes: Ints, positive: bool, offset: float = 0.0
) -> Point:
    """Minimise over b and `w[nodes]`, with the rest of w zero.

    Progress is measured against the value plus `offset`, so that a fit to separable classes,
    which has no minimiser, ends when its loss is negligible beside the penalty.
    """
    part, is_exact, damping = smooth.on(nodes), False, 1.0

    def newton_direction(point: Point) -> Direction[Point]:
        nonlocal is_exact, damping
        model, damping = Expansion(part, point, damping), damping / 2
        w, pivot = _model_minimiser(model, positive) if len(nodes) else (point.w, 1.0)
        is_exact = smooth.loss.is_quadratic and pivot > _SAFE_PIVOT
        return model.direction(model.at(w)[0])

    # Without some of its features a fit can be so far off that starting afresh is safer.
    point = min(part.point(start.w[nodes], start.b), part.origin(), key=part.value)
    point = damped_newton(
        point,
        part.value,
        newton_direction,
        precision=_PRECISION,
        floor=_PRECISION * offset + smooth.resolution,
        is_done=lambda _: is_exact,
    ).point
    w = np.zeros_like(start.w)
    w[nodes] = point.w
    return point._replace(w=w)


def _model_minimiser(model: Expansion[GatheredFeatures], positive: bool) -> tuple[Floats, float]:
    """Return the best w in the quadratic model, and the least pivot on the way."""
    w = model.point.w
    if len(w) > MAX_FACTORISED:
        problem = Subproblem(model, GraphPenalty.without_arcs(np.zeros(len(w)), positive), 0.0, 0.0)
        target = _FORCING * problem.error(w, model.gradient, 0.0)
        return ProximalGradient(problem).minimize(problem, target, _MAX_DESCENT_STEPS).cover.w, 0.0
    factor, scales = scaled_factor(model)
    image = -linalg.lapack.dtrtrs(factor, model.gradient / scales, trans=1)[0]
    if positive:
        w = optimize.nnls(factor, factor @ (scales * w) + image, maxiter=50 * len(w))[0] / scales
    else:
        w = w + linalg.lapack.dtrtrs(factor, image)[0] / scales
    return w, factor.diagonal().min()
