"""One primal-dual Newton step on the smoothed problem. docs/algorithms/metag.md derives it.

A pair outside the radius has the Hessian `conductance * (I - tension * n n')`, for direction n.
Tension 1 is the exact Hessian, which would overshoot a pair that is about to fuse; tension 0 is
reweighted least squares. The tension used is the dual estimate of the last step, as a share of its
cap along n (after Chan, Golub and Mulet).
"""

import math
from typing import NamedTuple

import numpy as np

from fastpath._metag.conjugate_gradients import conjugate_gradients
from fastpath._metag.curvature import Solver, TaskCurvature
from fastpath._metag.forces import PairForces
from fastpath._metag.task_losses import Expansion
from fastpath._shared.arrays import Floats
from fastpath._shared.jit import vector_kernel
from fastpath._shared.newton import Direction, backtrack

# Of conjugate gradients: more accuracy costs more than the Newton steps that it saves.
STEP_ACCURACY, EASING = 0.005, 0.025
MOST_TENSION = (
    1.0 - 5e-4
)  # Full tension leaves very soft modes, which cost conjugate gradients dear.
LEAST_SQUARE = 1e-12  # Of a length over what it was: below this it has no direction.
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
        inside = np.minimum(self.forces.lengths, self.radius)
        return self.objective - float(self.forces.caps @ (inside - inside**2 * (0.5 / self.radius)))


class NewtonStepper:
    """Takes steps on one connected problem, and keeps its preconditioner between them."""

    def __init__(self, earlier: "NewtonStepper | None" = None) -> None:
        # The conductance behind the last preconditioner, and the steps that it then took.
        self._conductance: Floats = earlier._conductance if earlier else np.zeros(0)
        self._last_cg_steps: int = earlier._last_cg_steps if earlier else 0
        self._built: tuple[TaskCurvature, Solver] | None = earlier._built if earlier else None
        self._is_new = True

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_built": None}  # Another process builds the very same one again.

    def step(self, here: Iterate, tension: Floats, most: float) -> tuple[Iterate, float]:
        """Return the next iterate and the Newton decrement, and update `tension` in place.

        No pair is given more tension than `most`.
        """
        graph, forces, curvature = here.forces.graph, here.forces, here.loss.curvature
        softening, mean_conductance = np.empty_like(tension), np.empty_like(tension)
        springs = forces.lengths, forces.conductance, here.radius
        _soften(*springs, most, forces.points.shape[1], tension, softening, mean_conductance)

        def multiply(step: Floats) -> Floats:
            out = curvature.times(step)
            graph.add_hessian_product(forces.conductance, softening, forces.points, step, out)
            return out

        gradient = here.loss.gradient + forces.net_forces
        step, self._last_cg_steps = conjugate_gradients(
            multiply,
            self._preconditioner(here, mean_conductance),
            -gradient,
            STEP_ACCURACY,
            EASING,
        )
        decrement = -float(np.vdot(gradient, step))
        there, length = backtrack(
            lambda trial: trial.smoothed_objective,
            start := here.smoothed_objective,
            Direction(lambda t: here.after(t * step), decrement),
            OBJECTIVE_ROUNDING * start,
        ) or (here, 0.0)
        products = graph.dots(forces.points, step), graph.dots(step, step)
        _update_tension(forces.lengths, *products, here.radius, length, tension)
        return there, decrement

    def _preconditioner(self, here: Iterate, conductance: Floats) -> Solver:
        """Reuse the last one while it has drifted little, or has been costing few steps."""
        curvature, built = here.loss.curvature, self._built
        is_usable = built is not None and built[0] is curvature
        # A solve's first step must not depend on whether the factors survived a pickle.
        if not ((is_usable or self._is_new) and self._is_near(conductance)):
            self._conductance, is_usable = conductance, False
        self._is_new = False
        if not (built and is_usable):
            self._built = built = None  # Frees the old factors first.
            built = curvature, curvature.preconditioner(here.forces.graph, self._conductance)
        self._built = built
        return built[1]

    def _is_near(self, conductance: Floats) -> bool:
        if len(conductance) != len(self._conductance):
            return False
        ratios = conductance / self._conductance
        drift = max(ratios.max(), 1.0 / ratios.min())
        return (drift - 1.0) * max(self._last_cg_steps, 1) < STEPS_PER_REBUILD


@vector_kernel
def _soften(
    lengths: Floats,
    conductance: Floats,
    radius: float,
    most: float,
    n_features: int,
    tension: Floats,
    softening: Floats,
    mean_conductance: Floats,
) -> None:
    """Limit `tension`. Fill in each Hessian's coefficient of x x', and its mean eigenvalue."""
    for e in range(len(lengths)):
        tension[e] = min(tension[e], most) if lengths[e] > radius else 0.0
        softening[e] = conductance[e] * tension[e] / max(lengths[e], radius) ** 2
        mean_conductance[e] = conductance[e] * (1.0 - tension[e] / n_features)


@vector_kernel
def _update_tension(
    lengths: Floats, crosses: Floats, squares: Floats, radius: float, t: float, tension: Floats
) -> None:
    """Project each linearised force, cut back to its cap, on the pair's direction after a step t.

    For differences x and s, that force is `conductance * (kept * x + s)`.
    """
    for e in range(len(lengths)):
        xx, xs, ss = lengths[e] ** 2, crosses[e], squares[e]
        reach_squared = max(xx, radius**2)
        kept = 1.0 - tension[e] * xs / reach_squared
        size_squared = max(kept * (kept * xx + 2.0 * xs) + ss, reach_squared)
        along = kept * (xx + t * xs) + xs + t * ss
        new_length_squared = max(xx + t * (2.0 * xs + t * ss), LEAST_SQUARE * reach_squared)
        tension[e] = max(along, 0.0) / (math.sqrt(size_squared) * math.sqrt(new_length_squared))
