"""A quadratic plus psi, minimised by accelerated proximal gradient.

A step costs one product with the Hessian and one prox, however many atoms it changes. The number of
steps grows with the root of the condition number.
"""

import numpy as np

from fastpath._pathcoding.flow.prox import WarmProx, in_cost_units
from fastpath._pathcoding.solvers import coordinates
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.iterate import Subproblem
from fastpath._shared.arrays import Floats

_LEAST_CUT = 0.3  # Descent lowers the error to this share or less,
_FORCING = 0.05  # but only to this share if the model or the working set is provisional.
_PROX_TOL = 1e-12
# Only some proxes look for new arcs, and the error is measured just after them. The others keep to
# the last forest, at a third of the cost. The interval grows with the steps taken, up to a limit.
_LEAST_INTERVAL, _GROWTH, _MOST_INTERVAL = 4, 0.15, 12
_RELAXATION = 0.95  # Steps lengthen, since the curvature along them is below the largest.


def minimize(
    problem: Subproblem, matrix: Floats | None, psi: float, is_provisional: bool, max_steps: int
) -> tuple[Cover, bool, bool]:
    """Return a better cover, whether it is within `tol`, and whether the steps ran out.

    `matrix` is the loss's Hessian if that has been formed, and `psi` the penalty at the start.
    """
    (model, penalty, alpha, objective, tol), features = problem, problem.model.smooth.features
    error, enough = problem.error(model.point.w, model.gradient, psi), tol * objective
    target = max(min(enough, _LEAST_CUT * error), is_provisional * _FORCING * error)
    if features.is_sparse and model.hessian.curvature.is_diagonal and not penalty.has_arcs:
        cover, error = coordinates.minimize(problem, target, max_steps)
        return cover, error <= enough, error > target

    # FISTA with backtracking and restarts, in the metric of the Hessian's diagonal.
    diagonal = model.diagonal() if matrix is None else matrix.diagonal() + model.smooth.l2
    metric = np.where(diagonal > 0, diagonal, diagonal.max(initial=0.0) or 1.0)
    unit = float(np.median(metric))
    flows = WarmProx(penalty.network, metric / unit) if penalty.has_arcs and alpha else None
    w = ahead = model.point.w
    gradient = gradient_ahead = model.gradient
    momentum, lipschitz, n_steps, next_search = 1.0, 1.0, 0, 0
    while True:
        u, searches = ahead - gradient_ahead / (lipschitz * metric), n_steps >= next_search
        sizes, price = penalty.gains(-u), alpha / lipschitz
        if flows:
            flow = flows.solve(in_cost_units(sizes, price / unit), _PROX_TOL, 1 + searches)
            sizes, psi = np.minimum(sizes, price / unit * flow.throughput), price / unit * flow.cost
        else:
            sizes = np.maximum(sizes - price * penalty.own_costs / metric, 0.0)
            psi = sizes @ penalty.own_costs
        new = np.copysign(sizes, u) + 0.0
        step = new - ahead
        bend = model.hessian.times(features, step) if matrix is None else matrix @ step
        bend += model.smooth.l2 * step
        curvature, length = float(step @ bend), float(step @ (metric * step))
        if curvature > lipschitz * length:
            lipschitz = max(1.5 * lipschitz, curvature / length)
            continue
        new_gradient, n_steps = gradient_ahead + bend, n_steps + 1
        if searches:
            next_search += min(_LEAST_INTERVAL + int(_GROWTH * n_steps), _MOST_INTERVAL)
            if (error := problem.error(new, new_gradient, psi)) <= target or n_steps >= max_steps:
                return Cover(new, float(psi), None), error <= enough, error > target
        if step @ (metric * (new - w)) < 0:
            momentum = 1.0
        previous, momentum = momentum, 0.5 + np.sqrt(0.25 + momentum**2)
        inertia = (previous - 1) / momentum
        ahead = new + inertia * (new - w)
        gradient_ahead = new_gradient + inertia * (new_gradient - gradient)
        w, gradient = new, new_gradient
        lipschitz *= _RELAXATION if curvature > 0 else 1.0
