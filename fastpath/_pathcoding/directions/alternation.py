"""Minimising over directions and coefficients in turn."""

from collections.abc import Callable
from dataclasses import replace

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.directions.linking import Links
from fastpath._pathcoding.solvers.in_step import Run
from fastpath._pathcoding.solvers.solver import Solver
from fastpath._shared.arrays import Ints
from fastpath._shared.solution import Solution

MAX_ROUNDS = 3  # From each start. A round costs a solve, and the first gains the most.
MIN_GAIN = 1e-3  # Of the objective. Less is not worth a further solve.


class Reorientation:
    """A `Solver` that also chooses the directions.

    Each alpha starts from the directions of each of `starts` in turn, whatever was solved before,
    so a single fit and a path agree. A later start takes over only if it is better at once.
    """

    def __init__(
        self,
        starts: list[Solver],
        links: Links,
        node_columns: Ints,
        solver_on: Callable[[DAG], Solver],
    ) -> None:
        self._starts, self._links = starts, links
        self._node_columns, self._solver_on = node_columns, solver_on

    def alpha_max(self) -> float:
        """Return the least alpha at which no start selects a path."""
        return max(start.alpha_max() for start in self._starts)

    def run(self, alpha: float, start: Solution | None) -> Run[Solution]:
        """Solve at `alpha`, to an objective no higher than that of any start's directions."""
        hints = (start and start.detail and start.detail.starts) or [start] * len(self._starts)
        found, best = [], None
        for solver, hint in zip(self._starts, hints, strict=True):
            found.append((yield from solver.run(alpha, hint)))
            if best is None or found[-1].objective < best.objective:
                best = yield from self._descend(solver, found[-1], alpha)
        assert best
        return replace(best, detail=best.detail._replace(starts=tuple(found)))

    def _descend(self, solver: Solver, solution: Solution, alpha: float) -> Run[Solution]:
        """Turn edges so that the solution's penalty falls, and solve again, while that pays."""
        for _ in range(MAX_ROUNDS):
            if not (sizes := solver.data.sizes(solution.coef, self._node_columns)).any():
                break
            turned = self._solver_on(self._links.directions_for(sizes))
            rows = (solution.coef * solver.data.design.scale)[:, self._node_columns]
            saving = alpha * (solver.graph.value(rows) - turned.graph.value(rows)).sum()
            if not saving > MIN_GAIN * solution.objective:
                break
            better = yield from turned.run(alpha, solution)
            if better.objective >= solution.objective:  # Only if it stopped far short.
                break
            solver, solution = turned, better
        return solution
