"""Solving `(blockdiag(A_i) + L (x) I) W = B`, for curvatures A_i and a weighted Laplacian L."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg.blas import daxpy

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.fusion.nested_sets import NestedSets, nested_sets, pass_down, sum_up
from fastpath._metag.smooth.curvature import TaskCurvature
from fastpath._shared.arrays import Floats

MAX_STEPS = 200  # A Newton step from an unfinished solve still descends, and costs less.
LOOSEST = 0.5  # Easing stops here, where a solve still halves its residual.
STEPS_PER_REBUILD = 8.0  # What a new preconditioner costs, in steps of conjugate gradients.


class LinearSystem:
    """The system of one graph, and its preconditioner. No `curvature` stands for A_i = 0."""

    def __init__(
        self, curvature: TaskCurvature | None, graph: TaskGraph, conductance: Floats
    ) -> None:
        self._curvature, self._graph, self._conductance = curvature, graph, conductance
        self._n_steps = MAX_STEPS  # Of the last solve.

    def __getstate__(self) -> dict[str, object]:
        """Keep what `resume` needs to build the very same preconditioner in another process."""
        return {"_curvature": None, "_conductance": self._conductance, "_n_steps": self._n_steps}

    def resume(self, other: object) -> None:
        """Start from the preconditioner of an earlier solve, if it has as many pairs."""
        if isinstance(other, LinearSystem) and len(other._conductance) == len(self._conductance):
            self._conductance, self._n_steps = other._conductance, other._n_steps
            if other._curvature is self._curvature:
                vars(self).update(vars(other))

    def update(self, curvature: TaskCurvature, conductance: Floats) -> None:
        """Move to another system, unless it is so near that a new preconditioner would not pay."""
        ratios = conductance / self._conductance
        extra_steps = (max(ratios.max(), 1.0 / ratios.min()) - 1.0) * self._n_steps
        if curvature is not self._curvature or extra_steps >= STEPS_PER_REBUILD:
            self._curvature, self._conductance = curvature, conductance
            vars(self).pop("_terms", None)

    def solve(
        self,
        right_side: Floats,
        accuracy: float,
        easing: float = 0.0,
        hessians: tuple[Floats, Floats, Floats] | None = None,
    ) -> Floats:
        """Run conjugate gradients, each of whose iterates is a direction of descent.

        Unlike SciPy's, it stops on the preconditioned residual, which fused pairs do not dominate.
        Each step adds `easing` to the accuracy, so that a slow solve settles for less. The pairs'
        `hessians`, as `TaskGraph.hessian_product` takes them, stand in for the Laplacian.
        """
        (sets, solve_terms), (m, d), graph = self._terms, right_side.shape, self._graph
        solution, direction, residual = np.zeros((m, d)), np.zeros((m, d)), right_side.copy()
        energy = np.inf
        for n_steps in range(MAX_STEPS):
            moves = np.zeros((len(sets.parents), d))
            moves[:m] = residual
            sum_up(sets.parents, residual, moves[m:])
            solve_terms(moves)
            pass_down(sets.parents, sets.signs, moves)
            previous, energy = energy, float(np.vdot(residual, moves[:m]))
            if not n_steps:
                initial = abs(energy)
            if not energy > min(accuracy + easing * n_steps, LOOSEST) ** 2 * initial:
                break
            daxpy(direction.ravel(), moves[:m].ravel(), a=energy / previous)  # In place.
            direction = moves[:m]
            if hessians:
                product = graph.hessian_product(*hessians, direction)
            else:
                product = graph.net_forces(self._conductance, direction)
            if self._curvature:
                product += self._curvature.times(direction)
            if not (bend := float(np.vdot(direction, product))) > 0.0:  # Rounding has won.
                break
            daxpy(direction.ravel(), solution.ravel(), a=energy / bend)
            daxpy(product.ravel(), residual.ravel(), a=-energy / bend)
        self._n_steps = max(n_steps, 1)
        return solution

    @cached_property
    def _terms(self) -> tuple[NestedSets, Callable[[Floats], object]]:
        sets = nested_sets(self._graph, self._conductance)
        if self._curvature:
            return sets, self._curvature.term_solver(sets)
        shifts = np.where(sets.shifts > 0, sets.shifts, np.inf)[:, None]
        return sets, lambda totals: np.divide(totals, shifts, out=totals)
