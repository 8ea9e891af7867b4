"""The fit in which all tasks are fused."""

from functools import cached_property

import numpy as np

from fastpath._metag.forces import PairForces
from fastpath._metag.fusion_threshold import lightest_forces
from fastpath._metag.graph import TaskGraph
from fastpath._metag.task_losses import Expansion, TaskLosses
from fastpath._shared.arrays import Floats
from fastpath._shared.newton import Direction, damped_newton

PRECISION = 1e-12  # Of the objective. The scores of rows with little curvature may still be off,
RESTARTS = 3  # and each restart takes one more step, which squares their error.
LEAST_FREEDOM = 0.1  # Where nearly all tasks fuse, those that do not still move this far.
N_DISTANCES = 64  # Tried by `distance`: enough for a factor of two over 19 decades.


class PooledFit:
    """One model for all tasks of a connected graph.

    Attributes
    ----------
    point : the loss at that model.
    supply : the net force that each task needs there.
    forces : forces on the pairs that have that net, once corrected by `load`.
    fused_from : the strength from which those are within their caps, so that `point` is optimal.
    """

    def __init__(self, losses: TaskLosses, graph: TaskGraph) -> None:
        self.point = losses.at_zero
        for _ in range(RESTARTS):
            self.point, _ = damped_newton(
                self.point,
                lambda point: point.value,
                _common_direction,
                precision=PRECISION,
                is_done=_is_solved,
            )
            if _is_solved(self.point):
                break
        self.supply = self.point.gradient.mean(axis=0) - self.point.gradient
        at_rest, none = np.zeros_like(self.supply), np.zeros(len(graph.heads))
        self.forces = PairForces(graph, graph.weights, at_rest, none, graph.weights)
        self.fused_from = self.forces.load(self.supply, graph.weights)

    @cached_property
    def threshold(self) -> float:
        """The least strength at which all tasks fuse, from above."""
        if self.fused_from > 0.0:
            self.forces, self.fused_from = lightest_forces(
                self.forces, self.fused_from, self.supply
            )
        return self.fused_from

    def distance(self, strength: float) -> float:
        """Return roughly how far tasks lie from this fit at a strength below `fused_from`.

        A typical task, held by a force of size c, moves by `g_j / (a_j + c / distance)` in feature
        j, where g_j is its gradient and a_j its curvature. So the features' units do not mislead.
        """
        net_forces, bends, distances = self._typical_task
        hold = np.linalg.norm(net_forces) * min(strength / self.fused_from, 1.0 - LEAST_FREEDOM)
        moves = net_forces / (bends + hold)
        return float(distances[(np.vecdot(moves, moves) > 1.0).sum() - 1])

    @cached_property
    def _typical_task(self) -> tuple[Floats, Floats, Floats]:
        net_forces = np.sqrt(np.mean(self.supply**2, axis=0))
        bends = self.point.curvature.pooled.diagonal() / len(self.supply)
        bends = np.maximum(bends, np.finfo(float).tiny ** 0.25)
        nearest = 0.5 * LEAST_FREEDOM * np.linalg.norm(net_forces) / bends.max()
        distances = np.geomspace(nearest, np.linalg.norm(net_forces / bends), N_DISTANCES)
        return net_forces, distances[:, None] * bends, distances


def _is_solved(point: Expansion) -> bool:
    """Whether the fit is exact, or so near its optimum that the scores have all their digits."""
    is_exact = point.value <= point.losses.negligible
    return is_exact or _common_direction(point).decrement <= PRECISION**2 * point.value


def _common_direction(point: Expansion) -> Direction[Expansion]:
    gradient = point.gradient.sum(axis=0)
    step = -point.curvature.solve_pooled(gradient)
    return Direction(lambda t: point.losses(point.coef + t * step), -float(gradient @ step))
