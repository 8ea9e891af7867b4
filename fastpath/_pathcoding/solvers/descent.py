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

_PROX_TOL, _SEARCH_ROUNDS = 1e-12, 4  # A warm prox is nearly exact after so many rounds.
# Only some proxes look for new arcs, and the error is measured just after them. The others keep to
# the last forest, at a third of the cost. The interval grows with the steps taken, up to a limit.
_LEAST_INTERVAL, _GROWTH, _MOST_INTERVAL = 4, 0.15, 12
_BACKTRACK = 1.5  # A step that met more curvature than expected is shortened by at least this.
_RELAXATION = 0.95  # Steps lengthen, since the curvature along them is below the largest.


class Descent:
    """Solves the subproblems of one working set. Each prox starts from the last one's flow."""

    def __init__(self, problem: Subproblem, matrix: Floats | None) -> None:
        """`matrix` is the loss's Hessian, if that has been formed. Its diagonal is the metric."""
        model, penalty = problem.model, problem.penalty
        diagonal = model.diagonal() if matrix is None else matrix.diagonal() + model.smooth.l2
        self._metric = np.where(diagonal > 0, diagonal, diagonal.max(initial=0.0) or 1.0)
        self._unit, self._lipschitz = float(np.median(self._metric)), 1.0
        self._flows = None
        if penalty.has_arcs and problem.alpha:
            self._flows = WarmProx(penalty.network, self._metric / self._unit)

    def minimize(
        self, problem: Subproblem, matrix: Floats | None, target: float, max_steps: int
    ) -> tuple[Cover, float]:
        """Take FISTA's steps, with backtracking and restarts, until the error is below `target`."""
        model, metric, features = problem.model, self._metric, problem.model.smooth.features
        is_lasso = model.hessian.curvature.is_diagonal and not problem.penalty.has_arcs
        if is_lasso and features.is_sparse:
            return coordinates.minimize(problem, target, max_steps)
        w = ahead = model.point.w
        gradient = gradient_ahead = model.gradient
        momentum, n_steps, next_search = 1.0, 0, 0
        while True:
            u = ahead - gradient_ahead / (self._lipschitz * metric)
            searches = n_steps >= next_search
            new, psi = self._prox(problem, u, _SEARCH_ROUNDS if searches else 1)
            step = new - ahead
            bend = model.hessian.times(features, step) if matrix is None else matrix @ step
            bend += model.smooth.l2 * step
            curvature, length = float(step @ bend), float(step @ (metric * step))
            if curvature > self._lipschitz * length:
                self._lipschitz = max(_BACKTRACK * self._lipschitz, curvature / length)
                continue
            new_gradient, n_steps = gradient_ahead + bend, n_steps + 1
            if searches:
                next_search += min(_LEAST_INTERVAL + int(_GROWTH * n_steps), _MOST_INTERVAL)
                error = problem.error(new, new_gradient, psi)
                if error <= target or n_steps >= max_steps:
                    return Cover(new, psi, None), error
            if step @ (metric * (new - w)) < 0:
                momentum = 1.0
            previous, momentum = momentum, 0.5 + np.sqrt(0.25 + momentum**2)
            inertia = (previous - 1) / momentum
            ahead = new + inertia * (new - w)
            gradient_ahead = new_gradient + inertia * (new_gradient - gradient)
            w, gradient = new, new_gradient
            self._lipschitz *= _RELAXATION if curvature > 0 else 1.0

    def _prox(self, problem: Subproblem, u: Floats, rounds: int) -> tuple[Floats, float]:
        """Return the prox at u, and the cost of its flow."""
        price, sizes = problem.alpha / self._lipschitz, problem.penalty.gains(-u)
        if self._flows is None:
            costs = problem.penalty.own_costs
            sizes = np.maximum(sizes - price * costs / self._metric, 0.0)
            return np.copysign(sizes, u) + 0.0, float(sizes @ costs)
        unit = price / self._unit
        flows = self._flows.solve(in_cost_units(sizes, unit), _PROX_TOL, rounds)
        sizes = np.minimum(sizes, unit * flows.throughput)
        return np.copysign(sizes, u) + 0.0, unit * float(flows.cost)
