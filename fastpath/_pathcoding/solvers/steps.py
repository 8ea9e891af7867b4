"""Proximal Newton steps on a working set: minimise a quadratic model plus psi, then search.

The model's gradient at its minimiser satisfies the optimality conditions exactly. It is the dual
point, and leaves a gap that is of fourth order in the step, so one step is often enough.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers import active_set, coordinates
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.descent import ProximalGradient, Subproblem
from fastpath._pathcoding.solvers.features import GatheredFeatures
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.memory import has_room
from fastpath._pathcoding.solvers.pivots import Quadratic
from fastpath._pathcoding.solvers.smooth import ROUNDING, Expansion, Point, Smooth
from fastpath._shared.arrays import Floats
from fastpath._shared.newton import Direction, backtrack

VALUE_ROUNDING = 1e-13  # Of a sum of many losses.
MAX_DENSE_ENTRIES = 20_000_000  # A Hessian with more, and its factor, would take gigabytes.
_MAX_DESCENT_STEPS = 1000  # For one quadratic model.
_NEW_ATOMS = 100  # In one step, besides as many as there are.
_LEAST_CUT = 0.3  # Descent lowers the error to this share or less,
_FORCING = 0.01  # and to this share if the model or the working set is only provisional.
_DAMPING_FALL = 0.1  # After a full step.

# Measured costs, in multiplications of a product of a matrix with a vector.
_CALL_WORK = 400_000  # The interpreter's share of one descent step.
_PROX_WORK = 2000  # For each node.
_SPARSE_WORK = 4  # For each stored number.
_GRAM_WORK = 0.1  # A multiplication inside a product of matrices.


class Iterate(NamedTuple):
    """A primal and a dual point, and what the steps that led to them have learnt."""

    point: Point
    value: float  # Of the smooth part.
    cover: Cover
    dual: Floats  # A gradient in the scores that is orthogonal to the basis.
    curvature: float  # Its sum over the scores.
    damping: float = 1.0  # See `Expansion`.
    n_descent_steps: int = 15  # What descent is expected to need.

    def objective(self, alpha: float) -> float:
        return self.value + alpha * self.cover.psi


class NewtonSteps:
    """Steps on one working set, whose models are solved to the relative accuracy `tol`."""

    def __init__(
        self, smooth: Smooth[GatheredFeatures], penalty: GraphPenalty, alpha: float, tol: float
    ) -> None:
        self.smooth, self.penalty, self.alpha, self.tol = smooth, penalty, alpha, tol
        self._descent: ProximalGradient | None = None

    def step(self, start: Iterate, is_provisional: bool) -> tuple[Iterate, bool]:
        """Return the next iterate, and whether its model was solved to `tol`."""
        model = Expansion(self.smooth, start.point, start.damping)
        problem = Subproblem(model, self.penalty, self.alpha, start.objective(self.alpha))
        worth, n_steps = self._worth_of_pivots(start.cover), start.n_descent_steps
        if worth <= n_steps:
            cover, _, is_solved = self._pivot(problem, start.cover)
            return self.moved(model, start, cover), is_solved
        error, enough = problem.error(start.point.w, model.gradient, start.cover.psi), self.tol
        enough *= problem.objective
        target = max(min(enough, _LEAST_CUT * error), is_provisional * _FORCING * error)
        cover, error, n_taken = self._descend(problem, target, int(min(worth, _MAX_DESCENT_STEPS)))
        n_steps = (n_steps + n_taken) // 2 if error <= target else 2 * n_taken
        return self.moved(model, start._replace(n_descent_steps=n_steps), cover), error <= enough

    def moved(
        self,
        model: Expansion[GatheredFeatures],
        start: Iterate,
        new: Cover,
        dual: Floats | None = None,
    ) -> Iterate:
        """Go as far toward `new` as a line search allows. `dual` may replace the model's own."""
        smooth, old, (point, own_dual) = self.smooth, start.cover, model.at(new.w)
        dual, values = own_dual if dual is None else dual, [start.value]
        (move, decrement), rise = model.direction(point), self.alpha * (new.psi - old.psi)

        def objective(share: float) -> float:
            values.append(smooth.value(move(share)))
            return values[-1] + share * rise

        # The logarithm of a probability near one has an absolute error.
        slack = VALUE_ROUNDING * start.objective(self.alpha) + model.blur * smooth.size(
            model.residual
        )
        slack += ROUNDING * (not smooth.loss.is_half_square)
        found = backtrack(objective, start.value, Direction(float, decrement - rise), slack)
        share, value = (found[1], values[-1]) if found else (0.0, start.value)
        if share < 1:
            point = smooth.point(*move(share)[:2]) if found else start.point
            atoms = old.atoms and new.atoms and old.atoms.toward(new.atoms, share)
            new = Cover(point.w, old.psi + share * (new.psi - old.psi), atoms)
        damping = start.damping
        if model.is_damped:  # Damping takes the dual point just outside the conjugate's domain.
            damping = damping * _DAMPING_FALL if share == 1 else damping / (share or ROUNDING)
            dual = (1 - self.tol / 2) * dual
        curvature = float(model.hessian.curvature.diagonal.sum())
        return Iterate(point, value, new, dual, curvature, damping, start.n_descent_steps)

    def _pivot(self, problem: Subproblem, start: Cover) -> active_set.Pivoted:
        model, penalty, features, l2 = (
            problem.model,
            self.penalty,
            self.smooth.features,
            self.smooth.l2,
        )
        start = penalty.with_atoms(start)
        is_root = self._width < len(start.w)
        rows = model.hessian.root(features) if is_root else model.hessian.matrix(features)
        quadratic = Quadratic(
            rows=rows,
            is_root=is_root,
            is_careful=False,
            l2=l2,
            diagonal=(np.vecdot(rows, rows) if is_root else np.abs(rows.diagonal())) + l2,
            alpha=self.alpha,
            positive=penalty.positive,
            free=penalty.free_nodes(self.alpha),
            noise=model.noise,
            tol=self.tol / 2,
        )
        n_new = _NEW_ATOMS + self._n_atoms(start)
        return active_set.minimize(
            quadratic, penalty.network, start, model.gradient, n_new, problem.objective
        )

    def _descend(
        self, problem: Subproblem, target: float, max_steps: int
    ) -> tuple[Cover, float, int]:
        features, curvature = self.smooth.features, problem.model.hessian.curvature
        if features.is_sparse and curvature.is_diagonal and not self.penalty.has_arcs:
            return coordinates.minimize(problem, target, max_steps)
        self._descent = self._descent or ProximalGradient(problem)
        return self._descent.minimize(problem, target, max_steps)

    @property
    def _width(self) -> int:
        """The width of the dense matrix that pivots read: the Hessian's, or that of its root."""
        size, loss = len(self.penalty.free), self.smooth.loss
        return min(size, len(loss.weights)) if loss.n_outputs == 1 else size

    def _n_atoms(self, cover: Cover) -> int:
        return (
            len(cover.atoms.costs) if cover.atoms else min(np.count_nonzero(cover.w), self._width)
        )

    def _worth_of_pivots(self, start: Cover) -> float:
        """Return how many steps of descent cost as much as one solve by pivots."""
        features, size, width, n_atoms = (
            self.smooth.features,
            len(start.w),
            self._width,
            self._n_atoms(start),
        )
        n_entries = size * width + n_atoms * (width + n_atoms)
        if size and (n_entries >= MAX_DENSE_ENTRIES or not has_room(n_entries)):
            return np.inf
        stored = sum(block.size for block in features.blocks) * (
            _SPARSE_WORK if features.is_sparse else 1
        )
        pivots = (10 + n_atoms / 4) * active_set.pivot_work(n_atoms, size, width)
        if width == size:
            pivots += _GRAM_WORK * size * stored
        return pivots / (_CALL_WORK + 2 * stored + _PROX_WORK * size * self.penalty.has_arcs)
