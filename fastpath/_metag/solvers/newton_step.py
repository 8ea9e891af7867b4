"""One primal-dual Newton step on the smoothed problem. docs/algorithms/metag.md derives it.

A pair outside the radius has the Hessian `conductance * (I - tension * n n')`, for direction n.
Tension 1 is the exact Hessian, which would overshoot a pair that is about to fuse; tension 0 is
reweighted least squares. The tension used is the dual estimate of the last step, as a share of its
cap along n (after Chan, Golub and Mulet).
"""

import math

import numpy as np

from fastpath._metag.fusion.forces import PairForces
from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._shared.arrays import Floats
from fastpath._shared.jit import row_kernel
from fastpath._shared.newton import armijo_steps

# Of conjugate gradients: more accuracy costs more than the Newton steps that it saves.
STEP_ACCURACY, EASING = 0.005, 0.025
MOST_TENSION = 0.9995  # Full tension leaves very soft modes, which cost conjugate gradients dear.
LEAST_SQUARE = 1e-12  # Of a length over what it was: below this it has no direction.
ROUNDING = 1e-11  # Of the objective: above that of a value from Gram matrices.


class Iterate:
    """The `loss` at `origin + forces.points`, and the penalty there, smoothed within `radius`.

    The origin moves with the first task, so that the differences of close tasks keep their digits.
    """

    def __init__(self, loss: Expansion, origin: Floats, forces: PairForces, radius: float) -> None:
        self.loss, self.origin, self.forces, self.radius = loss, origin, forces, radius
        self.objective = loss.value + forces.penalty  # With the exact penalty.
        inside = np.minimum(forces.lengths, radius)
        self.smoothed = self.objective - float(forces.caps @ (inside - inside**2 * (0.5 / radius)))
        self.is_fusing = bool(inside.min() < radius)

    @classmethod
    def at(cls, loss: Expansion, graph: TaskGraph, caps: Floats, radius: float) -> "Iterate":
        forces = PairForces.smoothed(graph, caps, loss.coef - loss.coef[0], radius)
        return cls(loss, loss.coef[0], forces, radius)


def newton_step(
    here: Iterate, system: LinearSystem, tension: Floats, most: float
) -> tuple[Iterate, float]:
    """Return the next iterate and the Newton decrement. Update `tension`, which `most` limits."""
    forces, radius, graph = here.forces, here.radius, here.forces.graph
    softening, mean_conductance = np.empty_like(tension), np.empty_like(tension)
    springs = forces.lengths, forces.conductance, radius
    _soften(*springs, most, forces.points.shape[1], tension, softening, mean_conductance)
    system.update(here.loss.curvature, mean_conductance)
    gradient = here.loss.gradient + forces.net_forces
    hessians = forces.conductance, softening, forces.points
    step = system.solve(-gradient, STEP_ACCURACY, EASING, hessians)
    decrement = -float(np.vdot(gradient, step))

    for length, ceiling in armijo_steps(here.smoothed, decrement, ROUNDING * here.smoothed):
        origin, points = here.origin + length * step[0], forces.points + length * (step - step[0])
        moved = PairForces.smoothed(graph, forces.caps, points, radius)
        there = Iterate(here.loss.losses(origin + points), origin, moved, radius)
        if there.smoothed <= ceiling:
            break
    else:
        there, length = here, 0.0
    products = graph.dots(forces.points, step), graph.dots(step, step)
    _update_tension(forces.lengths, *products, radius, length, tension)
    return there, decrement


@row_kernel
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


@row_kernel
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
