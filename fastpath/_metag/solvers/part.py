"""The problem on one connected component of the task graph, and the fit in which it is fused."""

from functools import cached_property

import numpy as np

from fastpath._metag.fusion.forces import PairForces
from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.smooth.anchors import Anchor, anchored_loss, anchored_rows
from fastpath._metag.smooth.rotation import Rotation, needs_rotation
from fastpath._metag.smooth.task_losses import Expansion, TaskLosses
from fastpath._metag.solvers.certificate import Certificate, RowDuals
from fastpath._metag.solvers.fusion_threshold import lightest_forces
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._shared.newton import armijo_steps

# Of the objective. The scores of rows with little curvature may still be far off, so steps go on
# while they halve the decrement, down to the square of this.
PRECISION = 1e-12
MAX_STEPS = 300  # Nearly separable classes take dozens, and Huber's loss on few rows more.
LEAST_FREEDOM = 0.1  # Where nearly all tasks fuse, those that do not still move this far.
DISTANCES = np.linspace(0, 1, 64)  # Tried on a log scale: a factor of two over 19 decades.


class Component:
    """Some `tasks` of `data`, with all that a search over l2 and alpha need compute only once."""

    def __init__(
        self,
        data: TaskData,
        tasks: Ints,
        graph: TaskGraph,
        loss: RowLoss,
        centred: bool,
        scale: Floats,
    ) -> None:
        self.tasks, self.graph, own = tasks, graph, data.keep_tasks(tasks)
        shares = own.weights / own.by_entry(data.n_tasks * own.task_sums(own.weights))
        # Problem (3) has no half before its squares.
        self._loss = loss.on(own.y[None], (1 + loss.is_half_square) * shares, own.offset)
        self._rows = self._anchored = TaskRows(own, self._loss.weights, centred, scale)
        self.rotation: Rotation | None = None  # Like `_anchored`, the last that was needed.

    def terms(self, anchor: Anchor | None) -> tuple[TaskRows, RowLoss]:
        """Return the design and the loss of these tasks."""
        if not anchor:
            return self._rows, self._loss
        if (design := self._anchored) is self._rows or design.weights[-1] != anchor.weight:
            design = self._anchored = anchored_rows(self._rows, anchor, self._loss.is_quadratic)
        return design, anchored_loss(self._loss, design, anchor.score)


class Part:
    """A connected component, each of whose tasks has `ridge / 2 * ||w||^2`.

    Attributes
    ----------
    pooled : the loss at the best model for all of its tasks.
    fused_from : a strength from which that is optimal.
    """

    def __init__(
        self, component: Component, ridge: float, anchor: Anchor | None, rotates: bool = False
    ) -> None:
        self.tasks, self.graph = component.tasks, (graph := component.graph)
        design, loss = component.terms(anchor)
        losses, rotation = TaskLosses(design, loss, ridge), None
        if rotates or needs_rotation(losses):
            if not (rotation := component.rotation) or rotation.given is not losses.design:
                rotation = component.rotation = Rotation(losses.design)
            losses = TaskLosses(rotation.design, loss, ridge)
        self.losses, self.pooled, self._scale = losses, minimise(losses.at_zero), design.scale
        self.rotation = rotation and rotation.checked(self.pooled.slopes)
        # The net force that each task needs there. `load` finds forces on the pairs that have it.
        self._supply = self.pooled.gradient.mean(axis=0) - self.pooled.gradient
        at_rest, none = np.zeros_like(self._supply), np.zeros(len(graph.heads))
        self._forces = PairForces(graph, graph.weights, at_rest, none, graph.weights)
        self.fused_from = self._forces.load(self._supply, graph.weights)

    @cached_property
    def threshold(self) -> float:
        """The least strength at which all tasks fuse, from above."""
        if self.fused_from > 0.0:
            found = lightest_forces(self._forces, self.fused_from, self._supply)
            self._forces, self.fused_from = found
        return self.fused_from

    def certificate(self, strength: float, tol: float) -> Certificate:
        """Start from the pooled fit, with its bound if it is known to be optimal."""
        proof = Certificate(self.graph, strength * self.graph.weights, self.pooled, tol)
        if strength >= self.fused_from and self.losses.ridge:
            proof.offer_absorbed(self.pooled, self._supply)
        if strength >= self.fused_from and not proof.is_met:
            proof.offer_routed(RowDuals(self.pooled), self._forces)
        return proof

    def from_user(self, coef: Floats) -> Floats:
        """Return this part's own coefficients, given those of all tasks in the user's units."""
        coef = coef[self.tasks] * self._scale
        return coef @ self.rotation.vectors.T if self.rotation else coef

    def distance(self, strength: float) -> float:
        """Return roughly how far tasks lie from the pooled fit at a strength below `fused_from`.

        A typical task, held by a force of size c, moves by `g_j / (a_j + c / distance)` in feature
        j, where g_j is its gradient and a_j its curvature. So the features' units do not mislead.
        """
        m, size = len(self._supply), np.linalg.norm(self._supply)
        forces = np.sqrt(np.einsum("ij,ij->j", self._supply, self._supply))
        bends = np.maximum(self.pooled.curvature.pooled.diagonal(), np.finfo(float).tiny ** 0.25)
        nearest = 0.5 * LEAST_FREEDOM * size / bends.max()
        distances = nearest * (np.linalg.norm(forces / bends) / nearest) ** DISTANCES
        hold = size * min(strength / self.fused_from, 1.0 - LEAST_FREEDOM)
        moves = forces / (distances[:, None] * bends + hold)
        return float(np.sqrt(m) * distances[(np.vecdot(moves, moves) > 1.0).sum() - 1])


def minimise(point: Expansion, separately: bool = False) -> Expansion:
    """Run Newton's method from `point`, on one model for all tasks or on one for each."""
    losses, decrement = point.losses, np.inf
    for _ in range(MAX_STEPS):
        solve = point.curvature.solve_each if separately else point.curvature.solve_pooled
        if not solve or point.value <= losses.negligible:
            break
        gradient = point.gradient if separately else point.gradient.sum(axis=0)
        step, rounding = -solve(gradient), PRECISION * point.value
        previous, decrement = decrement, -float(np.vdot(gradient, step))
        if decrement <= PRECISION * rounding or 0.5 * previous < decrement <= rounding:
            break
        for length, ceiling in armijo_steps(point.value, decrement, rounding):
            if (trial := losses(point.coef + length * step)).value <= ceiling:
                break
        else:
            break
        point = trial
    return point
