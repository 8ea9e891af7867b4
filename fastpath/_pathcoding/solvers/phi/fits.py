"""A support with its best coefficients, and the descent from one such fit to a better one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.phi.proposals import proposals
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.refit import MAX_FACTORISED, refit, scaled_factor
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._shared.arrays import Ints

PROGRESS = 1e-9  # The share of the objective that a move must gain: well above a refit's error.
TRUSTED_PIVOT = 1e-6  # Of a Cholesky factor. Its square is near the rounding of a Gram matrix.
MAX_PERTURBED_ROUNDS = 4  # Of a descent. Only one through noise goes on longer.


class Fit(NamedTuple):
    """The minimiser of the smooth part on a support, and the descent that ended there, if any."""

    point: Point
    smooth_value: float
    phi: float
    n_iter: int = 0
    converged: bool = True

    @property
    def support(self) -> Ints:
        return np.flatnonzero(self.point.w)

    def objective(self, alpha: float) -> float:
        return self.smooth_value + alpha * self.phi

    def matches(self, other: "Fit") -> bool:
        return np.array_equal(self.support, other.support)


def best_fit(fits: Iterable[Fit], alpha: float) -> Fit:
    """Return the fit of least objective; of several, the first."""
    return min(fits, key=lambda fit: fit.objective(alpha))


@dataclass(frozen=True)
class Fitter:
    """Makes and improves the fits of one problem. It remembers nothing."""

    smooth: Smooth
    penalty: GraphPenalty
    max_iter: int

    def phi(self, nodes: Ints) -> float:
        """Return the cost of the cheapest paths that cover `nodes`."""
        demand = np.zeros(len(self.penalty.free))
        demand[nodes] = 1.0
        return self.penalty.psi(demand)

    def fit(self, start: Point, nodes: Ints, penalty_term: float = 0.0) -> Fit:
        """Refit on `nodes`, to a precision that is relative to the value plus `penalty_term`."""
        point = refit(self.smooth, start, nodes, self.penalty.positive, penalty_term)
        return Fit(point, self.smooth.value(point), self.phi(np.flatnonzero(point.w)))

    def polished(self, fit: Fit, tol: float) -> Fit:
        """Refit by psi's solver, which resolves columns that are too alike for a Gram matrix."""
        smooth, nodes, (w, b, z) = self.smooth, fit.support, fit.point
        if not 1 < len(nodes) <= MAX_FACTORISED or fit.smooth_value <= smooth.resolution:
            return fit
        model = Expansion(smooth.on(nodes), Point(w[nodes], b, z))
        if (
            scaled_factor(model, model.hessian.matrix(model.smooth.features))[0].diagonal().min()
            > TRUSTED_PIVOT
        ):
            return fit
        no_arcs = GraphPenalty.without_arcs(np.ones(len(nodes)), self.penalty.positive)
        start = Iterate.at(model.smooth, no_arcs, model.point)
        solve_in_step(
            [exact := PsiFit(model.smooth, no_arcs, 0.0, start, Accuracy(tol, self.max_iter))]
        )
        found, w = exact.now.point, w.copy()
        w[nodes] = found.w
        point = found._replace(w=w)
        if not (value := smooth.value(point)) < fit.smooth_value:
            return fit
        return fit._replace(point=point, smooth_value=value, phi=self.phi(np.flatnonzero(w)))

    def descend(self, fit: Fit, alpha: float, *, perturbs: bool = True) -> Fit:
        """Move to the first proposed support that is better, until there is none."""
        tried = {fit.support.tobytes()}
        for n_iter in range(1, self.max_iter + 1):
            perturbs = perturbs and n_iter <= MAX_PERTURBED_ROUNDS
            if not (better := self._better(fit, alpha, perturbs, tried)):
                return fit._replace(n_iter=n_iter, converged=True)
            fit = better
        return fit._replace(n_iter=self.max_iter, converged=False)

    def _better(self, fit: Fit, alpha: float, perturbs: bool, tried: set[bytes]) -> Fit | None:
        negligible = PROGRESS * fit.objective(alpha) + self.smooth.resolution
        to_beat, model = fit.objective(alpha) - negligible, Expansion(self.smooth, fit.point)
        for nodes in proposals(model, self.penalty, alpha, negligible, perturbs=perturbs):
            if nodes.tobytes() in tried:
                continue
            tried.add(nodes.tobytes())
            if (penalty_term := alpha * self.phi(nodes)) < to_beat:
                other = self.fit(fit.point, nodes, penalty_term)
                if other.objective(alpha) < to_beat:
                    return other
        return None
