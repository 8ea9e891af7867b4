"""The problem on one connected component of the task graph."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpath._metag.certificate import Certificate, RowDuals
from fastpath._metag.contraction import is_worth_contracting, solve_by_contraction
from fastpath._metag.graph import TaskGraph
from fastpath._metag.newton_step import NewtonStepper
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


class Start(NamedTuple):
    """An earlier solution, and its `detail`, whose preconditioner may serve again."""

    coef: Floats
    stepper: NewtonStepper | None = None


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

    def solve(
        self,
        strength: float,
        start: Start | None,
        tol: float,
        max_iter: int | None,
        room: float = 0.0,
        spare: float = 0.0,
    ) -> Solution:
        """Keep each force `room` below its cap. A gap of `spare` will do, whatever `tol` says."""
        pooled, proof, n_iter = self.pooled, self._pooled_proof(strength, tol, spare), 0
        stepper = NewtonStepper(start.stepper if start else None)
        if not proof.is_met and strength < pooled.fused_from:
            distance, limit = pooled.distance(strength), max_iter or MAX_NEWTON_STEPS
            point = self._losses(self._working(start.coef)) if start else None
            if not room and is_worth_contracting(proof):
                proof.offer_point(point or pooled.point)
                n_iter, point = solve_by_contraction(proof, distance, limit), proof.point
            if not proof.is_met and n_iter < limit:
                solver = FusionSolver(proof, distance, stepper)
                n_iter += solver.solve(proof.caps - room, pooled.point, point, limit - n_iter)
        solution = report(proof, max(n_iter, 1), n_iter != max_iter, self._rotated, stepper)
        if proof.is_met and 0 < solution.gap - proof.allowed < proof.gap:
            # The user's coordinates take some of the allowed gap, so the solver must leave more.
            start = Start(solution.coef, stepper)
            return self.solve(strength, start, 0.1 * tol, max_iter, room, 0.1 * spare)
        return solution

    def solve_by_spg(
        self,
        lambdas: Floats,
        start: Start | None,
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
            components[-1] = self._working(start.coef)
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
        if strength >= pooled.fused_from and self._losses.ridge:
            proof.offer_absorbed(pooled.point, pooled.supply)
        if strength >= pooled.fused_from and not proof.is_met:
            proof.offer_routed(RowDuals(pooled.point), pooled.forces)
        return proof
