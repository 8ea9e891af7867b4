"""A quadratic plus psi, minimised by accelerated proximal gradient.

A step costs one product with the Hessian and one prox, however many atoms it changes. The number of
steps grows with the root of the condition number.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.prox import WarmProx, in_cost_units
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.features import GatheredFeatures
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.smooth import Expansion
from fastpath._shared.arrays import Floats

_PROX_TOL = 1e-12
# Only some proxes look for new arcs, and the error is measured just after them. The others keep to
# the last forest, at a third of the cost. The interval grows with the steps taken, up to a limit.
_LEAST_INTERVAL, _GROWTH, _MOST_INTERVAL = 4, 0.15, 12
_RELAXATION = 0.95  # Steps lengthen, since the curvature along them is below the largest.


class Subproblem(NamedTuple):
    """The quadratic `model` plus `alpha*psi`, on a working set."""

    model: Expansion[GatheredFeatures]
    penalty: GraphPenalty
    alpha: float
    objective: float
    matrix: Floats | None = None  # The loss's Hessian, if it has been formed.

    def times(self, change: Floats) -> Floats:
        """Return the product with the Hessian of the loss and the ridge term."""
        hessian, smooth = self.model.hessian, self.model.smooth
        bend = (
            hessian.times(smooth.features, change) if self.matrix is None else self.matrix @ change
        )
        return bend + smooth.l2 * change

    def error(self, w: Floats, gradient: Floats, psi: float) -> float:
        """Estimate the duality gap at w, from the gradient there and without reading X.

        This only tells a solver when to ask for the certificate.
        """
        (model, penalty, alpha, stake, _), smooth = self, self.model.smooth
        free, gains = (
            penalty.free_nodes(alpha),
            np.maximum(penalty.gains(gradient) - model.noise, 0),
        )
        scale = penalty.feasible_scale(np.where(free, 0.0, gains), alpha)
        slope = np.where(free, 0.0, gradient) @ w
        error = max(float(alpha * psi + scale * slope - model.noise @ np.abs(w)), 0.0)
        if smooth.l2:
            stake = min(stake, 0.5 * float(gains @ gains) / smooth.l2)
        if free.any():
            gains = np.where(w == 0, gains, np.maximum(np.abs(gradient) - model.noise, 0.0))
            moving, curvature = free & (gains > 0), model.hessian.curvature.diagonal.sum()
            curvatures = curvature * smooth.features.norms[moving] ** 2 + smooth.l2
            error += np.sum(gains[moving] ** 2 / curvatures)
        return float(error + (1 - scale) ** 2 * stake)


class Descended(NamedTuple):
    """Where a first-order method stopped."""

    cover: Cover
    error: float
    n_steps: int


class ProximalGradient:
    """FISTA with backtracking and restarts, in the metric of the Hessian's diagonal."""

    def __init__(self, problem: Subproblem) -> None:
        model, matrix, self._penalty = problem.model, problem.matrix, problem.penalty
        diagonal = model.diagonal() if matrix is None else matrix.diagonal() + model.smooth.l2
        self._metric = np.where(diagonal > 0, diagonal, diagonal.max(initial=0.0) or 1.0)
        self._unit, self._lipschitz, self._rounds = float(np.median(self._metric)), 1.0, 2
        self._flows = None
        if self._penalty.has_arcs and problem.alpha:
            self._flows = WarmProx(self._penalty.network, self._metric / self._unit)

    def minimize(self, problem: Subproblem, target: float, max_steps: int) -> Descended:
        """Step until the error is below `target`."""
        model, metric = problem.model, self._metric
        w = ahead = model.point.w
        gradient = gradient_ahead = model.gradient
        momentum, n_steps, next_search = 1.0, 0, 0
        while True:
            if searches := n_steps == next_search:
                next_search += min(_LEAST_INTERVAL + int(_GROWTH * n_steps), _MOST_INTERVAL)
            n_steps += 1
            while True:
                u = ahead - gradient_ahead / (self._lipschitz * metric)
                new, psi = self._prox(u, problem.alpha, self._rounds if searches else 1)
                step = new - ahead
                bend = problem.times(step)
                curvature, length = float(step @ bend), float(step @ (metric * step))
                if not curvature > self._lipschitz * length:
                    break
                self._lipschitz = max(1.5 * self._lipschitz, curvature / length)
            new_gradient = gradient_ahead + bend
            if searches or self._flows is None:
                error = problem.error(new, new_gradient, psi)
                if error <= target or n_steps >= max_steps:
                    self._rounds *= 1 + (error > target)  # In case the proxes were too rough.
                    return Descended(Cover(new, psi, None), error, n_steps)
            if step @ (metric * (new - w)) < 0:
                momentum = 1.0
            previous, momentum = momentum, 0.5 + np.sqrt(0.25 + momentum**2)
            inertia = (previous - 1) / momentum
            ahead = new + inertia * (new - w)
            gradient_ahead = new_gradient + inertia * (new_gradient - gradient)
            w, gradient = new, new_gradient
            self._lipschitz *= _RELAXATION if curvature > 0 else 1.0

    def _prox(self, u: Floats, alpha: float, rounds: int) -> tuple[Floats, float]:
        """Return the prox at u, and the cost of its flow."""
        price, sizes = alpha / self._lipschitz, self._penalty.gains(-u)
        if self._flows is None:
            costs = self._penalty.own_costs
            sizes = np.maximum(sizes - price * costs / self._metric, 0.0)
            return np.copysign(sizes, u) + 0.0, float(sizes @ costs)
        unit = price / self._unit
        flows = self._flows.solve(in_cost_units(sizes, unit), _PROX_TOL, rounds)
        sizes = np.minimum(sizes, unit * flows.throughput)
        return np.copysign(sizes, u) + 0.0, unit * float(flows.cost)
