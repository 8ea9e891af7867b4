"""Proximal Newton steps on a working set: minimise a quadratic model plus psi, then search.

The model's gradient at its minimiser satisfies the optimality conditions exactly. It is the dual
point, and leaves a gap that is of fourth order in the step, so one step is often enough.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.descent import Subproblem
from fastpath._pathcoding.solvers.features import GatheredFeatures
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.methods import Experience, Methods
from fastpath._pathcoding.solvers.smooth import ROUNDING, Expansion, Point, Smooth
from fastpath._shared.arrays import Floats
from fastpath._shared.newton import Direction, backtrack

SLOW = 0.5  # A step or a round that leaves more of the gap has met rounding, or new paths.
_STALE = 0.01  # A step that leaves more of it was taken with an outdated Hessian.
_VALUE_ROUNDING = 1e-13  # Of a sum of many losses.
_DAMPING_FALL = 0.1  # After a full step.
_LEAST_DAMPING = 1e-6  # With less, a model is so flat that its minimiser is lost in rounding.


class Iterate(NamedTuple):
    """A primal and a dual point, and what the steps that led to them have learnt."""

    point: Point
    value: float  # Of the smooth part.
    cover: Cover
    dual: Floats  # A gradient in the scores that is orthogonal to the basis.
    curvature: float  # Its sum over the scores.
    damping: float = 1.0  # See `Expansion`.
    experience: Experience = Experience()

    def objective(self, alpha: float) -> float:
        return self.value + alpha * self.cover.psi

    def renumbered(self, cover: Cover) -> "Iterate":
        """Return the iterate whose cover is the same, but for the numbers of its nodes."""
        return Iterate(Point(cover.w, *self.point[1:]), self.value, cover, *self[3:])


class NewtonSteps:
    """Steps on one working set, whose models are solved to the relative accuracy `tol`."""

    def __init__(
        self, smooth: Smooth[GatheredFeatures], penalty: GraphPenalty, alpha: float, tol: float
    ) -> None:
        self.smooth, self.penalty, self.alpha, self.tol = smooth, penalty, alpha, tol
        self._methods = Methods(smooth, penalty, tol)

    def converge(self, iterate: Iterate, is_rough: bool, max_steps: int) -> tuple[Iterate, int]:
        """Step until the model's error is within `tol` if `is_rough`, and else within its square.

        Returns the number of steps too.
        """
        loss, before = self.smooth.loss, np.inf
        share = self.tol if is_rough else max(self.tol**2, _VALUE_ROUNDING)
        for n_steps in range(1, max_steps + 1):
            start, was_kept = iterate.objective(self.alpha), iterate.experience.gram
            iterate, is_solved = self.step(iterate, is_provisional=not loss.is_quadratic)
            if loss.is_quadratic:
                return iterate, n_steps
            objective = iterate.objective(self.alpha)
            error = loss.fenchel_gap(iterate.point.z, iterate.dual)
            if is_solved and error <= share * objective:
                return iterate, n_steps
            if not error < _STALE * before:
                iterate = iterate._replace(experience=iterate.experience._replace(gram=None))
            # Far from the optimum, the dual point may be outside the conjugate's domain.
            is_falling = error == np.inf and start - objective > share * objective
            if not (error < SLOW * before or is_falling or was_kept):
                return iterate, n_steps
            before = error
        return iterate, max_steps

    def step(self, start: Iterate, is_provisional: bool) -> tuple[Iterate, bool]:
        """Return the next iterate, and whether its model was solved to `tol`."""
        kept = start.experience.gram
        model = Expansion(self.smooth, start.point, start.damping, kept and kept.hessian)
        problem = Subproblem(model, self.penalty, self.alpha, start.objective(self.alpha))
        cover, is_solved, experience = self._methods.minimize(
            problem, start.cover, start.experience, is_provisional
        )
        return self.moved(model, start._replace(experience=experience), cover), is_solved

    def moved(self, model: Expansion[GatheredFeatures], start: Iterate, new: Cover) -> Iterate:
        """Go as far toward `new` as a line search allows."""
        smooth, old, values = self.smooth, start.cover, [start.value]
        point, dual = model.at(new.w)
        (move, decrement), rise = model.direction(point), self.alpha * (new.psi - old.psi)

        def objective(share: float) -> float:
            values.append(smooth.value(move(share)))
            return values[-1] + share * rise

        slack = _VALUE_ROUNDING * start.objective(self.alpha) + model.blur * model.residual_size
        # The logarithm of a probability near one has an absolute error.
        slack += ROUNDING * (not smooth.loss.is_half_square)
        found = backtrack(objective, start.value, Direction(float, decrement - rise), slack)
        share, value = (found[1], values[-1]) if found else (0.0, start.value)
        damping, experience = start.damping, start.experience
        if share < 1:
            point = smooth.point(*move(share)[:2]) if found else start.point
            atoms = old.atoms and new.atoms and old.atoms.toward(new.atoms, share)
            new = Cover(point.w, old.psi + share * (new.psi - old.psi), atoms)
            experience = experience._replace(gram=None)
        if model.is_damped:
            factor = _DAMPING_FALL if share == 1 else 1 / (share or ROUNDING)
            damping = max(factor * damping, _LEAST_DAMPING)
            dual *= 1 - self.tol / 2  # Damping takes it just outside the conjugate's domain.
        curvature = float(model.hessian.curvature.diagonal.sum())
        return Iterate(point, value, new, dual, curvature, damping, experience)
