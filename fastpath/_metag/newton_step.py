"""One primal-dual Newton step on the smoothed problem. docs/algorithms/metag.md derives it.

A pair outside the radius has the Hessian `stiffness * (I - tension * n n')`, with n its direction.
Tension 1 is the exact Hessian, which would overshoot a pair that is about to fuse; tension 0 is
reweighted least squares. The tension used is the dual estimate of the last step, as a share of its
cap along n (after Chan, Golub and Mulet).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastpath._metag.conjugate_gradients import conjugate_gradients
from fastpath._metag.curvature import TaskCurvature
from fastpath._metag.forces import PairForces
from fastpath._metag.graph import TaskGraph
from fastpath._metag.task_losses import Expansion
from fastpath._shared.arrays import Floats
from fastpath._shared.jit import vector_kernel
from fastpath._shared.newton import Direction, backtrack

# Of conjugate gradients: more accuracy costs more than the Newton steps that it saves.
STEP_ACCURACY, EASING = 0.005, 0.025
LEVEL_SLOPE = 0.01  # Share of the first slope at which the line search has found the bottom,
LENGTH_PRECISION = 0.02  # and how closely it brackets the length if it has not.
MOST_TENSION = (
    1.0 - 5e-4
)  # Full tension leaves very soft modes, which cost conjugate gradients dear.
SHORTEST_STEP = 1e-12
OBJECTIVE_ROUNDING = 1e-11  # Above that of a value from Gram matrices.
STEPS_PER_REBUILD = 8.0  # What a new preconditioner costs, in steps of conjugate gradients.


class Iterate(NamedTuple):
    """The loss and the smoothed penalty at `origin + forces.points`.

    The origin moves with the first task, so that the differences of close tasks keep their digits.
    """

    loss: Expansion
    forces: PairForces
    origin: Floats
    radius: float

    def moved(self, points: Floats, radius: float) -> "Iterate":
        """Return the iterate at other points, from the same origin."""
        forces = PairForces.smoothed(self.forces.graph, self.forces.caps, points, radius)
        return Iterate(self.loss.losses(self.origin + points), forces, self.origin, radius)

    def after(self, step: Floats) -> "Iterate":
        shifted = self._replace(origin=self.origin + step[0])
        return shifted.moved(self.forces.points + (step - step[0]), self.radius)

    @property
    def is_fusing(self) -> bool:
        """Whether any pair is inside the radius."""
        return bool(self.forces.lengths.min() <= self.radius)

    @property
    def objective(self) -> float:
        """With the exact penalty."""
        return self.loss.value + self.forces.penalty

    @property
    def smoothed_objective(self) -> float:
        return self.loss.value + _smoothed_penalty(
            self.forces.caps, self.forces.lengths, self.radius
        )


class NewtonStepper:
    """Takes steps on one connected problem, and keeps its preconditioner between them."""

    def __init__(self, graph: TaskGraph, earlier: "NewtonStepper | None" = None) -> None:
        self._graph = graph
        self._precondition: Callable[[Floats], Floats] | None = None
        self._built_for: tuple[TaskCurvature, Floats] | None = None
        self._last_cg_steps = 0
        if earlier and earlier._graph is graph:
            vars(self).update(vars(earlier))

    def __getstate__(self) -> dict[str, None]:
        return {"_graph": None}  # It is of no use in another process.

    def step(self, here: Iterate, tension: Floats, most: float) -> tuple[Iterate, float]:
        """Return the next iterate and the Newton decrement, and update `tension` in place.

        No pair is given more tension than `most`.
        """
        graph, forces, curvature = self._graph, here.forces, here.loss.curvature
        softening, mean_stiffness = np.empty_like(tension), np.empty_like(tension)
        springs = forces.lengths, forces.stiffness, here.radius
        _soften(*springs, most, forces.points.shape[1], tension, softening, mean_stiffness)

        def multiply(step: Floats) -> Floats:
            out = curvature.times(step)
            graph.add_hessian_product(forces.stiffness, softening, forces.points, step, out)
            return out

        gradient = here.loss.gradient + forces.pulls
        step, self._last_cg_steps = conjugate_gradients(
            multiply,
            self._preconditioner(curvature, mean_stiffness),
            -gradient,
            STEP_ACCURACY,
            EASING,
        )
        decrement = -float(np.vdot(gradient, step))
        products = graph.dots(forces.points, step), graph.dots(step, step)
        # Conjugate gradients make step' H step equal to the decrement; the rest is the loss's.
        bend = decrement - float(forces.stiffness @ products[1] - softening @ products[0] ** 2)
        length = _best_length(here, step, products, max(bend, 0.0), decrement)
        there, share = backtrack(
            lambda trial: trial.smoothed_objective,
            start := here.smoothed_objective,
            Direction(
                lambda t: here.after(t * length * step),
                length * decrement,
            ),
            OBJECTIVE_ROUNDING * start,
        ) or (here, 0.0)
        _update_tension(forces.lengths, *products, here.radius, share * length, tension)
        return there, decrement

    def _preconditioner(
        self, curvature: TaskCurvature, stiffness: Floats
    ) -> Callable[[Floats], Floats]:
        """Reuse the last one while it has drifted little, or has been costing few steps."""
        if self._precondition and self._built_for and self._built_for[0] is curvature:
            ratios = stiffness / self._built_for[1]
            drift = max(ratios.max(), 1.0 / ratios.min())
            if (drift - 1.0) * max(self._last_cg_steps, 1) < STEPS_PER_REBUILD:
                return self._precondition
        self._precondition = self._built_for = None  # Frees the old factors first.
        self._precondition = curvature.preconditioner(self._graph, stiffness)
        self._built_for = curvature, stiffness
        return self._precondition


def _best_length(
    here: Iterate, step: Floats, products: tuple[Floats, Floats], bend: float, decrement: float
) -> float:
    """Minimise the smoothed penalty plus the loss's expansion, over lengths up to 1."""
    slope = float(np.vdot(here.loss.gradient, step))

    def is_uphill(t: float) -> bool:
        rise = _penalty_slope(here.forces.caps, here.forces.lengths, *products, here.radius, t)
        return slope + t * bend + rise > LEVEL_SLOPE * decrement

    low, high = 0.0, 1.0
    if is_uphill(high):
        while high - low > LENGTH_PRECISION * high and high > SHORTEST_STEP:
            middle = 0.5 * (low + high)
            low, high = (low, middle) if is_uphill(middle) else (middle, high)
    return high


@vector_kernel
def _smoothed_penalty(caps: Floats, lengths: Floats, radius: float) -> float:
    total = 0.0
    for e in range(len(caps)):
        inside = min(lengths[e], radius)
        total += caps[e] * (lengths[e] - inside + inside * inside * (0.5 / radius))
    return total


@vector_kernel
def _penalty_slope(
    caps: Floats, lengths: Floats, crosses: Floats, squares: Floats, radius: float, t: float
) -> float:
    """Return the derivative in t of the smoothed penalty at `points + t * step`."""
    slope = 0.0
    for e in range(len(caps)):
        squared_length = lengths[e] ** 2 + t * (2.0 * crosses[e] + t * squares[e])
        slope += caps[e] * (crosses[e] + t * squares[e]) / math.sqrt(max(squared_length, radius**2))
    return slope


@vector_kernel
def _soften(
    lengths: Floats,
    stiffness: Floats,
    radius: float,
    most: float,
    n_features: int,
    tension: Floats,
    softening: Floats,
    mean_stiffness: Floats,
) -> None:
    """Limit `tension`. Fill in each Hessian's coefficient of x x', and its mean eigenvalue."""
    for e in range(len(lengths)):
        tension[e] = min(tension[e], most) if lengths[e] > radius else 0.0
        softening[e] = stiffness[e] * tension[e] / max(lengths[e], radius) ** 2
        mean_stiffness[e] = stiffness[e] * (1.0 - tension[e] / n_features)


@vector_kernel
def _update_tension(
    lengths: Floats, crosses: Floats, squares: Floats, radius: float, t: float, tension: Floats
) -> None:
    """Project each linearised force, cut back to its cap, on the pair's direction after a step t.

    For differences x and s, that force is `stiffness * (kept * x + s)`.
    """
    for e in range(len(lengths)):
        xx, xs, ss = lengths[e] ** 2, crosses[e], squares[e]
        reach_squared = max(xx, radius**2)
        kept = 1.0 - tension[e] * xs / reach_squared
        size_squared = max(kept * (kept * xx + 2.0 * xs) + ss, reach_squared)
        along = kept * (xx + t * xs) + xs + t * ss
        new_length_squared = max(xx + t * (2.0 * xs + t * ss), SHORTEST_STEP * reach_squared)
        tension[e] = max(along, 0.0) / (math.sqrt(size_squared) * math.sqrt(new_length_squared))
