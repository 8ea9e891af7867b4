"""A support with its best coefficients, and the descent from one such fit to a better one."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.phi.exchange import Exchange
from fastpath._pathcoding.solvers.phi.proposals import (
    MAX_MEMBERS,
    MAX_PERTURBED_MEMBERS,
    candidates,
    proximal_steps,
)
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.refit import MAX_FACTORISED, refit, scaled_factor
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._shared.arrays import Ints

PROGRESS = 1e-9  # The share of the objective that a move must gain: well above a refit's error.
TRUSTED_PIVOT = 1e-6  # Of a Cholesky factor. Its square is near the rounding of a Gram matrix.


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
    accuracy: Accuracy

    def phi(self, nodes: Ints) -> float:
        """Return the cost of the cheapest paths that cover `nodes`."""
        demand = np.zeros(len(self.penalty.free))
        demand[nodes] = 1.0
        return self.penalty.psi(demand)

    def fit(self, start: Point, nodes: Ints, penalty_term: float = 0.0) -> Fit:
        """Refit on `nodes`, to a precision that is relative to the value plus `penalty_term`."""
        point = refit(self.smooth, start, nodes, self.penalty.positive, penalty_term)
        return Fit(point, self.smooth.value(point), self.phi(np.flatnonzero(point.w)))

    def polished(self, fit: Fit) -> Fit:
        """Refit by psi's solver, which resolves columns that are too alike for a Gram matrix."""
        nodes, (w, b, z) = fit.support, fit.point
        if not 1 < len(nodes) <= MAX_FACTORISED or fit.smooth_value <= self.smooth.resolution:
            return fit
        model = Expansion(part := self.smooth.on(nodes), Point(w[nodes], b, z))
        factor = scaled_factor(model, model.hessian.matrix(part.features))[0]
        if factor.diagonal().min() > TRUSTED_PIVOT:
            return fit
        no_arcs = GraphPenalty.without_arcs(np.ones(len(nodes)), self.penalty.positive)
        psi = PsiFit(part, Iterate.at(part, model.point, no_arcs), no_arcs, 0.0, self.accuracy)
        solve_in_step([psi])
        if not psi.now.value < fit.smooth_value:
            return fit
        point = psi.now.point._replace(w=psi.now.cover.among(nodes, len(w)).w)
        return Fit(point, psi.now.value, self.phi(np.flatnonzero(point.w)), *fit[3:])

    def descend(self, fit: Fit, alpha: float, *, perturbs: bool = True) -> Fit:
        """Move to the first proposed support that is better, until there is none."""
        tried = {fit.support.tobytes()}
        for n_iter in range(1, self.accuracy.max_iter + 1):
            negligible = PROGRESS * fit.objective(alpha) + self.smooth.resolution
            to_beat, model = fit.objective(alpha) - negligible, Expansion(self.smooth, fit.point)
            diagonal, size, exchanged = model.diagonal(), len(fit.support), []
            if size <= MAX_MEMBERS:
                nodes = candidates(model, self.penalty, alpha, diagonal)
                exchange = Exchange(model, self.penalty, alpha, nodes, diagonal[nodes])
                exchanged = [
                    exchange.improved(negligible, perturbs and size <= MAX_PERTURBED_MEMBERS)
                ]
            for nodes in chain(exchanged, proximal_steps(model, self.penalty, alpha, diagonal)):
                if nodes.tobytes() in tried:
                    continue
                tried.add(nodes.tobytes())
                if (penalty_term := alpha * self.phi(nodes)) < to_beat:
                    other = self.fit(fit.point, nodes, penalty_term)
                    if other.objective(alpha) < to_beat:
                        break
            else:
                return fit._replace(n_iter=n_iter, converged=True)
            fit = other
        return fit._replace(n_iter=n_iter, converged=False)
