"""Problem (3) on given data, to be solved at any number of strengths."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastpath._metag.curvature import is_wide
from fastpath._metag.graph import TaskGraph
from fastpath._metag.intercepts import Anchored, with_anchor_rows
from fastpath._metag.part import Part
from fastpath._metag.report import NEARLY_EXACT
from fastpath._metag.rotation import MUCH_WIDER
from fastpath._metag.solution import FusionSolution
from fastpath._metag.task_graphs import BYTES_PER_PAIR, all_pairs
from fastpath._metag.task_losses import TaskLosses, task_losses
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskDesign
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import LOSSES, Loss, RowLoss, Squared
from fastpath._shared.warn import warn

UNEVEN_WEIGHTS = 100.0  # From this ratio on, the weakest pairs may be what holds a gap open.
COMMON_SCORE_TOL = 1e-6  # It only judges the pooled fit, which always runs to full precision.
FITS_EXACTLY = "It predicts every target with certainty: unless y is constant, raise l2."


@dataclass(frozen=True)
class _SmoothTerms:
    """All of the objective but the penalty, for any of the `n_tasks` tasks."""

    kind: RowLoss
    n_tasks: int
    l2: float
    fit_intercept: bool
    intercept_l2: float = 0.0  # If positive, each task ends with its anchor row,
    common_score: float = 0.0  # whose score is drawn to this.

    def __call__(self, data: TaskData) -> TaskLosses:
        shares = data.weights / data.by_entry(self.n_tasks * data.task_sums(data.weights))
        # Problem (3) has no half before its squares.
        loss: Loss = self.kind.on(data.y[None], 2.0 * shares if self.kind.is_quadratic else shares)
        if self.intercept_l2:
            pulls = (data.weights == 0) * self.intercept_l2 / self.n_tasks
            anchors = Squared().on(np.full_like(loss.targets, self.common_score), pulls)
            both = np.where(pulls > 0, self.common_score, loss.targets), loss.weights + pulls
            is_squares = loss.is_quadratic
            loss = (Squared() if is_squares else Anchored(rows=loss, anchors=anchors)).on(*both)
        return task_losses(data, loss, self.l2 / self.n_tasks, self.fit_intercept)


class FusionProblem:
    """The loss and the task graph. Each connected component of the graph is solved alone."""

    def __init__(
        self,
        data: TaskData,
        loss: str = "squared",
        l2: float = 0.0,
        fit_intercept: bool = True,
        graph: TaskGraph | None = None,
        *,
        intercept_l2: float = 0.0,
    ) -> None:
        self._graph = graph or all_pairs(data.n_tasks)
        _check_workspace(data, self._graph, LOSSES[loss].is_quadratic, intercept_l2 > 0)
        self._data, self._terms = data, _SmoothTerms(LOSSES[loss], data.n_tasks, l2, fit_intercept)
        if fit_intercept and intercept_l2:
            mean_row, score = _typical_row(data, loss, l2)
            self._data = with_anchor_rows(data, mean_row)
            self._terms = replace(self._terms, intercept_l2=intercept_l2, common_score=score)
        self._parts = _Parts(self._data, self._graph, self._terms)

    def strength_max(self) -> float:
        """Return the least strength at which all connected tasks fuse, from just above."""
        return max(part.pooled.threshold for _, part in self._parts.parts)

    def start_from(self, coef: Floats) -> None:
        """Let the next solve begin at these coefficients."""
        self._parts.start_from(coef)

    def solve(self, strength: float, tol: float, max_iter: int | None = None) -> FusionSolution:
        """Solve the one-level problem, starting from the earlier solutions."""
        solution = self._parts.solve(lambda part: part.solve(strength, tol, max_iter))
        weights = self._graph.weights
        is_stuck = solution.gap > tol * solution.objective and solution.n_iter != max_iter
        if is_stuck and weights.size and weights.max() > UNEVEN_WEIGHTS * weights.min():
            solution = self._without_weak_pairs(solution, strength, tol, max_iter)
        return _judged(solution, tol)

    def solve_by_spg(
        self, lambdas: Floats, smoothing: float | None, tol: float, max_iter: int | None
    ) -> FusionSolution:
        """Solve the problem with one level for each of `lambdas` by Algorithms 1 and 2."""
        solve = self._parts.solve
        return _judged(
            solve(lambda part: part.solve_by_spg(lambdas, smoothing, tol, max_iter)), tol
        )

    def _without_weak_pairs(
        self, first: FusionSolution, strength: float, tol: float, max_iter: int | None
    ) -> FusionSolution:
        """Solve again, for pairs whose caps are so low that rounding errors overload them.

        Every force stays the same `room` below its cap, and pairs with too little are cut. Fewer
        pairs can only lower the optimum, so the bound holds. The room, the cut pairs and the
        parts' own gaps each take at most a quarter of the allowed gap.
        """
        graph, quarter = self._graph, 0.25 * tol * first.objective
        caps, total_length = strength * graph.weights, graph.lengths(first.coef).sum()
        if not total_length:
            return first
        room = 0.5 * quarter / total_length
        is_cut = caps <= 2.0 * room
        parts = _Parts(self._data, graph.keep_pairs(~is_cut), self._terms)
        parts.start_from(first.coef)
        spare = quarter / len(parts.parts)
        second = parts.solve(lambda part: part.solve(strength, tol / 2, max_iter, room, spare))
        bound = max(first.objective - first.gap, second.objective - second.gap)
        objective = second.objective + float((caps * is_cut) @ graph.lengths(second.coef))
        best = min(first, replace(second, objective=objective), key=lambda s: s.objective)
        advice = second if second.shortfall else first
        return replace(
            best,
            gap=abs(best.objective - bound),
            n_iter=first.n_iter + second.n_iter,
            shortfall=advice.shortfall,
            columns=advice.columns,
        )


class _Parts:
    """The connected components of a graph."""

    def __init__(self, data: TaskData, graph: TaskGraph, terms: _SmoothTerms) -> None:
        self.parts = [(own, Part(data.keep_tasks(own), sub, terms)) for own, sub in graph.parts()]
        self._order = np.argsort(np.concatenate([tasks for tasks, _ in self.parts]))

    def start_from(self, coef: Floats) -> None:
        for tasks, part in self.parts:
            part.start_from(coef[tasks])

    def solve(self, solve_part: Callable[[Part], FusionSolution]) -> FusionSolution:
        """Join the parts' solutions. The advice is that of the widest gap that has any."""
        solutions = [solve_part(part) for _, part in self.parts]
        return replace(
            max(solutions, key=lambda s: (bool(s.shortfall), s.gap)),
            components=np.concatenate([s.components for s in solutions], 1).take(self._order, 1),
            intercept=np.concatenate([s.intercept for s in solutions])[self._order],
            objective=sum(s.objective for s in solutions),
            gap=sum(s.gap for s in solutions),
            n_iter=max(s.n_iter for s in solutions),
        )


def _judged(solution: FusionSolution, tol: float) -> FusionSolution:
    """Only the whole gap counts: one part may be short of its own share."""
    is_met = solution.gap <= tol * solution.objective
    return (
        replace(solution, shortfall="", columns=()) if is_met and solution.shortfall else solution
    )


def _typical_row(data: TaskData, loss: str, l2: float) -> tuple[Floats, float]:
    """Return the mean row, and its score when all rows are fitted as one task."""
    together = replace(data, bounds=data.bounds[[0, -1]])
    row = TaskDesign(together, data.weights, centred=True).centres[0]
    fit = FusionProblem(together, loss, l2).solve(0.0, tol=COMMON_SCORE_TOL)
    if not LOSSES[loss].is_quadratic and (fit.shortfall or fit.objective < NEARLY_EXACT):
        warn(
            "One model of all tasks has no clear optimum, so intercept_l2 takes its common score "
            f"from the mean of y instead. {fit.shortfall or FITS_EXACTLY}",
            ConvergenceWarning,
        )
        return row, float(LOSSES[loss].on(data.y[None], data.weights).null_scores()[0])
    return row, float(fit.intercept[0] + row @ fit.coef[0])


def _check_workspace(data: TaskData, graph: TaskGraph, is_quadratic: bool, copies_x: bool) -> None:
    m, d, n = data.n_tasks, data.n_features, len(data.y)
    if is_wide(data):
        curvature, factors = n * d + 2 * min(d, MUCH_WIDER * n) ** 2, n * d + 2 * min(d, n) ** 2
    else:
        curvature, factors = (m + 2) * d * d, 2 * (m + 2) * d * d
    # Another loss holds its curvature at zero, at the pooled fit, at the best point and here.
    matrices = curvature * (1 if is_quadratic else 4) + factors + copies_x * data.X.size
    check_memory(
        8.0 * (matrices + 20 * m * d) + BYTES_PER_PAIR * len(graph.heads),
        f"Fitting {m} tasks with {d} features and {len(graph.heads)} pairs",
        "Use fewer features or a sparser task_graph",
    )
