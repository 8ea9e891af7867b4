"""The smooth part alone, minimised over a given support."""

import numpy as np
from scipy import linalg, optimize

from fastpath._pathcoding.solvers.descent import Descent
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import LEAST_DIAGONAL
from fastpath._pathcoding.solvers.iterate import Subproblem
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._shared.arrays import Floats, Ints

MAX_FACTORISED = 600  # Nodes. Beyond this, descent is quicker than factorising at every step.
_MAX_STEPS = 100  # Of Newton's method, and of descent on each of its models.
_FORCING = 1e-4  # Descent lowers a model's error to this share.
_PIVOTS_A_NODE = 50  # For scipy's NNLS, whose own limit is too low for dependent columns.
_PRECISION = 1e-11  # The share of the objective that the last step may promise.
_DAMPINGS = np.append(0.0, np.geomspace(1e-15, 1.0, 16))
_LEAST_PIVOT = 1e-7  # The root of the rounding error of a Gram matrix with a unit diagonal.
_SAFE_PIVOT = 1e-3  # With no smaller one, a Newton step on a quadratic leaves nothing to refine.


def scaled_factor(model: Expansion, matrix: Floats) -> tuple[Floats, Floats]:
    """Return R and s such that `matrix + l2` is `diag(s) R'R diag(s)`, damped if it is singular."""
    smooth, hessian = model.smooth, matrix + model.smooth.l2 * np.eye(len(matrix))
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


def refit(smooth: Smooth, start: Point, nodes: Ints, positive: bool, offset: float = 0.0) -> Point:
    """Minimise over b and `w[nodes]`, with the rest of w zero.

    Progress is measured against the value plus `offset`, so that a fit to separable classes,
    which has no minimiser, ends when its loss is negligible beside the penalty.
    """
    part = smooth.on(nodes)
    # Without some of its features a fit can be so far off that starting afresh is safer.
    w, point = start.w[nodes], part.origin()
    if w.any():
        warm = Point(w, start.b, part.features.times(w) + start.b.dot(part.span.basis))
        point = min(warm, point, key=part.value)
    value = part.value(point)
    for n_steps in range(_MAX_STEPS):
        model, w, is_exact = Expansion(part, point, 0.5**n_steps), point.w, True
        if len(w) > MAX_FACTORISED:
            free = Subproblem(model, GraphPenalty.without_arcs(0 * w, positive), 0.0, 0.0, 0.0)
            target, is_exact = _FORCING * free.error(w, model.gradient, 0.0), False
            w = Descent(free, None).minimize(free, None, target, _MAX_STEPS)[0].w
        elif len(w):
            factor, scales = scaled_factor(model, model.hessian.matrix(part.features))
            image = -linalg.lapack.dtrtrs(factor, model.gradient / scales, trans=1)[0]
            if positive:
                target = factor @ (scales * w) + image
                w = optimize.nnls(factor, target, maxiter=_PIVOTS_A_NODE * len(w))[0] / scales
            else:
                w = w + linalg.lapack.dtrtrs(factor, image)[0] / scales
            is_exact = factor.diagonal().min() > _SAFE_PIVOT
        end = model.at(w)[0]
        decrement, negligible = (
            -model.slope_to(end),
            _PRECISION * (value + offset) + part.resolution,
        )
        share, point, value = model.line_search(end, value, value + offset)
        if decrement <= negligible or not share or (is_exact and part.loss.is_quadratic):
            break
    w = np.zeros_like(start.w)
    w[nodes] = point.w
    return point._replace(w=w)
