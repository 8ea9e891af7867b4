"""The problem on one connected component of the task graph."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastpath._metag.certificate import Certificate, RowDuals
from fastpath._metag.graph import TaskGraph
from fastpath._metag.pooled_fit import PooledFit
from fastpath._metag.report import report
from fastpath._metag.rotation import LeftOut, Rotation, needs_rotation
from fastpath._metag.solver import FusionSolver
from fastpath._metag.spg import SmoothedLevels, algorithm_1, algorithm_1_to_tolerance
from fastpath._metag.task_losses import task_losses
from fastpath._shared.arrays import Floats
from fastpath._shared.design.by_task import TaskDesign
from fastpath._shared.losses import RowLoss
from fastpath._shared.solution import Solution, Stop

MAX_NEWTON_STEPS, MAX_SPG_STEPS = 200, 200_000


class Part:
    """Tasks that `graph` connects. Starts and solutions are in the user's units."""

    def __init__(
        self,
        design: TaskDesign,
        loss: RowLoss,
        ridge: float,
        graph: TaskGraph,
        rotate: Callable[[TaskDesign], Rotation] = Rotation,
    ) -> None:
        self._graph, self._scale = graph, design.scale
        self._losses = task_losses(design, loss, ridge)
        rotation = rotate(self._losses.design) if needs_rotation(self._losses) else None
        if rotation:
            self._losses = task_losses(rotation.design, loss, ridge)
        self.pooled = PooledFit(self._losses, graph)
        self._rotated: tuple[Rotation, LeftOut] | None = None
        if rotation:
            self._rotated = rotation, rotation.check_what_is_left_out(self.pooled.point.slopes)
        self._solver = FusionSolver(graph, self.pooled)

    def solve(
        self,
        strength: float,
        start: Floats | None,
        tol: float,
        max_iter: int | None,
        room: float = 0.0,
        spare: float = 0.0,
    ) -> Solution:
        """Keep each force `room` below its cap. A gap of `spare` will do, whatever `tol` says."""
        proof, n_iter = self._pooled_proof(strength, tol, spare), 1
        if not proof.is_met and strength < self.pooled.fused_from:
            starts = [] if start is None else [self._working(start)]
            distance, limit = self.pooled.distance(strength), max_iter or MAX_NEWTON_STEPS
            n_iter = self._solver.solve(proof.caps - room, distance, starts, proof, limit)
        solution = report(proof, n_iter, n_iter != max_iter, self._rotated)
        if proof.is_met and 0 < solution.gap - proof.allowed < proof.gap:
            # The user's coordinates take some of the allowed gap, so the solver must leave more.
            return self.solve(strength, solution.coef, 0.1 * tol, max_iter, room, 0.1 * spare)
        return solution

    def solve_by_spg(
        self,
        lambdas: Floats,
        start: Floats | None,
        smoothing: float | None,
        tol: float,
        max_iter: int | None,
    ) -> Solution:
        """With a `smoothing`, the solution's `detail` is the raw iterate of each level."""
        components = np.zeros((len(lambdas), *self.pooled.point.coef.shape))
        if not len(self._graph.heads):  # One task: there is no penalty to smooth.
            solution = self.solve(lambdas[-1], start, tol, None)
            padded = np.pad(solution.coef[None], [(0, len(lambdas) - 1), (0, 0), (0, 0)])
            return replace(solution, detail=padded if smoothing else None)
        if start is not None:
            components[-1] = self._working(start)
        proof, limit = self._pooled_proof(lambdas[-1], tol, 0.0), max_iter or MAX_SPG_STEPS
        levels = SmoothedLevels(self._losses, self._graph, lambdas, components)
        if smoothing is not None:
            algorithm_1(levels, smoothing, proof, tol, limit)
        elif lambdas[-1] < self.pooled.fused_from:
            algorithm_1_to_tolerance(levels, self.pooled.distance(0.0), proof, limit)
        solution = report(proof, max(levels.n_steps, 1), False, self._rotated)
        if smoothing is None:
            return solution
        if self._rotated:
            components = components @ self._rotated[0].vectors
        stop = Stop.SMOOTHED if solution.stop is Stop.OUT_OF_STEPS else solution.stop
        return replace(solution, stop=stop, detail=components / self._scale)

    def _working(self, coef: Floats) -> Floats:
        coef = coef * self._scale
        return coef @ self._rotated[0].vectors.T if self._rotated else coef

    def _pooled_proof(self, strength: float, tol: float, spare: float) -> Certificate:
        pooled = self.pooled
        proof = Certificate(self._graph, strength * self._graph.weights, pooled.point, tol, spare)
        if strength >= pooled.fused_from and not proof.is_exact_fit:
            proof.offer_routed(RowDuals(pooled.point), pooled.forces)
        return proof
