"""The linear system of an ADMM step, `(blockdiag(A_i) + Laplacian (x) I + ridge * I) W = B`.

A_i is the Gram matrix of task i in a design. The system is solved in the space of the entries or
in that of the features, whichever gives the smaller matrices.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.smooth.cholesky import gram_of_rows, semidefinite_solver
from fastpath._metag.smooth.curvature import curvature_of
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._shared.arrays import Floats
from fastpath._shared.design.by_task import TaskRows

FEW_ENTRIES = 3  # To a feature: up to this, their Gram matrix costs less than the tasks' own.
LEAST_RIDGE = 1e-9  # Over a row's square. Woodbury's formula loses as many digits.
STEP_ACCURACY = 0.03  # Of a correction to the last solution. The next step corrects the rest.

Solver = Callable[[Floats, Floats], Floats]  # From the right side and a guess to the solution.


class StepSystem:
    """The systems of one design and one graph."""

    def __init__(self, design: TaskRows, graph: TaskGraph) -> None:
        self.design, self._graph = design, graph

    def solver(self, ridge: float, conductance: Floats) -> Solver:
        """Factor the system in which the Laplacian's pairs have this conductance."""
        is_wide = len(self.design.weights) <= FEW_ENTRIES * self.design.data.n_features
        if is_wide and ridge > LEAST_RIDGE * self._entries[1].diagonal().max():
            return self._by_woodbury(ridge, conductance)
        graph, curvature = self._graph, curvature_of(self.design, ridge)
        system = LinearSystem(curvature, graph, conductance)

        def solve(right_side: Floats, guess: Floats) -> Floats:
            residual = right_side - curvature.times(guess) - graph.net_forces(conductance, guess)
            return guess + system.solve(residual, STEP_ACCURACY)

        return solve

    @cached_property
    def _entries(self) -> tuple[list[Floats], Floats]:
        """Each task's weighted rows, and the products of all rows with each other."""
        roots, ends = self.design.roots()
        return np.split(roots, ends[:-1]), gram_of_rows(roots.T)

    def _by_woodbury(self, ridge: float, conductance: Floats) -> Solver:
        """With `A = R'R` and C the inverse of the rest, it is `C - CR' inv(I + RCR') RC`."""
        (blocks, products), identity = self._entries, np.eye(self._graph.n_tasks)
        coupling = np.linalg.inv(self._graph.net_forces(conductance, identity) + ridge * identity)
        sizes = [len(block) for block in blocks]
        inner = products * coupling.repeat(sizes, axis=0).repeat(sizes, axis=1)
        solve_inner, ends = semidefinite_solver(inner, 1.0), np.cumsum(sizes).tolist()

        def solve(right_side: Floats, guess: Floats) -> Floats:
            first, back = coupling @ right_side, np.empty(right_side.shape)
            duals = solve_inner(np.concatenate(list(map(np.dot, blocks, first))))
            for block, end, row in zip(blocks, ends, back, strict=True):
                np.dot(duals[end - len(block) : end], block, out=row)
            return first - coupling @ back

        return solve
