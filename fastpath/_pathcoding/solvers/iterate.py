"""The state of a psi fit, and the subproblem that a step solves."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.longest_paths import dual_norm
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import Hessian
from fastpath._pathcoding.solvers.screen import Screen
from fastpath._pathcoding.solvers.smooth import (
    ROUNDING,
    Expansion,
    Point,
    Smooth,
    Step,
)
from fastpath._shared.arrays import Floats

_MARGIN = 1e-12  # Keeps rounding from letting a path in at `alpha_max` itself.
_DAMPING_FALL = 0.1  # After a full step.
_LEAST_DAMPING = 1e-6  # With less, a model is so flat that its minimiser is lost in rounding.


class Subproblem(NamedTuple):
    """The quadratic `model` plus `alpha*psi`, to be solved to within `tol * objective`."""

    model: Expansion
    penalty: GraphPenalty
    alpha: float
    objective: float
    tol: float

    def error(self, w: Floats, gradient: Floats, psi: float) -> float:
        """Estimate the duality gap at w, from the gradient there and without reading X.

        This only tells descent when to ask for the certificate.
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


@dataclass
class Iterate:
    """A primal and a dual point, from which a fit at any alpha can start."""

    point: Point
    value: float  # Of the smooth part.
    cover: Cover
    dual: Floats  # A gradient in the scores that is orthogonal to the basis.
    gradient: Floats  # In w, of the dual point and the ridge term. See also `Screen`.
    alpha: float  # That it was solved for, or at which a path would enter.
    hessian: Hessian  # Of the last model,
    is_fresh: bool = False  # and whether the next may use it for its own.
    damping: float = 1.0  # See `Expansion`.
    screen: Screen = field(default_factory=Screen)
    needs_pivots: bool = False  # Whether descent has proved too slow.

    @classmethod
    def at(cls, smooth: Smooth, point: Point, penalty: GraphPenalty) -> "Iterate":
        """Make a start of any point."""
        model, value, cover = Expansion(smooth, point), smooth.value(point), penalty.cover(point.w)
        gains = np.where(penalty.free, 0.0, penalty.gains(model.gradient))
        alpha = dual_norm(penalty.network, gains) * (1 + _MARGIN)
        return cls(point, value, cover, model.dual, model.gradient, alpha, model.hessian)

    def objective(self, alpha: float) -> float:
        return self.value + alpha * self.cover.psi

    def renumber(self, cover: Cover) -> None:
        """Take a cover that is the same but for the numbers of its nodes."""
        self.point, self.cover = Point(cover.w, *self.point[1:]), cover

    def move(self, problem: Subproblem, new: Cover, dual: Floats, step: Step) -> None:
        """Take a step toward the subproblem's solution and its dual point."""
        model, old, (share, point, self.value) = problem.model, self.cover, step
        if share < 1:
            point = model.smooth.point(point.w, point.b)
            atoms = old.atoms and new.atoms and old.atoms.toward(new.atoms, share)
            new = Cover(point.w, old.psi + share * (new.psi - old.psi), atoms)
        if model.is_damped:
            factor = _DAMPING_FALL if share == 1 else 1 / (share or ROUNDING)
            self.damping = max(factor * self.damping, _LEAST_DAMPING)
            dual *= 1 - problem.tol / 2  # Damping takes it just outside the conjugate's domain.
        self.point, self.cover, self.dual = point, new, dual
        self.hessian, self.is_fresh = model.hessian, share == 1 and not model.is_damped
