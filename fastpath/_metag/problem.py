"""Problem (3) on given data, to be solved at any alpha."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastpath._metag.components import Anchor, Component, Parts, check_workspace, joined, starts_of
from fastpath._metag.graph import TaskGraph
from fastpath._metag.intercepts import best_intercepts
from fastpath._metag.separate_fits import fit_separately
from fastpath._metag.task_graphs import no_pairs
from fastpath._metag.task_losses import task_losses
from fastpath._metag.weak_pairs import without_weak_pairs
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.design.by_task import (
    TaskDesign,
    TaskRows,
    as_one_task,
    column_moments,
    task_scores,
)
from fastpath._shared.diagnosis import NEARLY_EXACT
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution, Stop

COMMON_SCORE_TOL = 1e-6  # It only judges the pooled fit, which always runs to full precision.
HUGE = 1e100  # A strength beyond any threshold, whose square is still finite.
WORST_LOG_LOSS = 30.0  # What a held-out row costs whose class its task never had in training.


@dataclass(frozen=True, kw_only=True, eq=False)
class FusionProblem(Problem):
    """The objective that `MeTaGRegressor` states. It has the optimum of its last level alone."""

    data: TaskData
    loss: RowLoss
    graph: TaskGraph
    level_factors: Floats  # lambda_h / alpha for each level.
    l2: float
    intercept_l2: float
    fit_intercept: bool
    standardize: bool
    tol: float
    max_iter: int | None
    solver: str = "auto"
    smoothing: float | None = None
    classify: bool = False  # Whether the targets are classes, which only `held_out` must know.
    present: Bools | None = None  # Marks the tasks of a solution that `data` has, if it lacks any.
    _shared: dict[Any, Any] = field(default_factory=dict)  # What all options have in common.

    @classmethod
    def pose(cls, data: TaskData, loss: RowLoss, graph: TaskGraph, **options: Any) -> Self:
        """Give the loss its data. The options are the other fields."""
        check_workspace(data, graph, loss.is_quadratic)
        loss = loss.on(data.y[None], data.weights / data.weights.sum(), data.offset)
        return cls(data=data, loss=loss, graph=graph, **options)

    def with_options(self, **options: Any) -> Self:
        other = replace(self, **options)
        if "_parts" in vars(self) and not {"l2", "intercept_l2"} & options.keys():
            vars(other)["_parts"] = self._parts
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)} | {"_shared": {}}

    def on_rows(self, rows: Ints) -> Self:
        """A task that has none of the rows is given the common model."""
        kept, present = self.data.tasks_of(rows), self.present
        if len(kept) < self.data.n_tasks:
            before = np.ones(self.data.n_tasks, dtype=bool) if present is None else present
            present = np.isin(np.arange(len(before)), np.flatnonzero(before)[kept])
        data, graph = self.data.keep_entries(rows), self.graph.among(kept)
        loss = self.loss.on_rows(rows).normalized()
        return replace(self, data=data, loss=loss, graph=graph, present=present, _shared={})

    @property
    def scale(self) -> Floats:
        """What each column is divided by, before the penalties act on its coefficient."""
        return self.spreads if self.standardize else np.ones(self.data.n_features)

    @property
    def spreads(self) -> Floats:
        spreads = self._moments[1]
        return np.where(spreads > 0, spreads, 1.0)

    def smooth_terms(self) -> tuple[TaskDesign, RowLoss, float]:
        """Return the design, the loss and the ridge of all tasks, as `TaskLosses` takes them."""
        whole = self._component(np.arange(self.data.n_tasks), self.graph)
        return *whole.terms(self.anchor), self.l2 / self.data.n_tasks

    def alpha_max(self) -> float:
        """Return the least alpha at which all connected tasks fuse, from just above."""
        strength = max(part.pooled.threshold for _, part in self._parts)
        # The margin keeps the product with the last factor from rounding to below the threshold.
        return float(strength / self.level_factors[-1] * (1.0 + 1e-12))

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        """An `alpha` of 0 fits each task alone, and one of inf fuses all connected tasks."""
        by_spg = self.solver == "spg" and alpha < np.inf
        if by_spg and alpha > HUGE:
            raise ValueError(f'alpha must be at most {HUGE} for solver="spg", got {alpha:g}.')
        alpha = alpha if alpha < np.inf else HUGE / self.level_factors[-1]
        coef, lambdas = self._own(start.coef) if start else None, alpha * self.level_factors
        if not alpha and self.smoothing is None:
            separate = fit_separately(task_losses(*self.smooth_terms()), coef, self.tol)
            if separate:
                return self._of_all_tasks(separate)
        parts = self._parts if alpha else self._parts_of(no_pairs(self.data.n_tasks))
        strength, limits = float(lambdas[-1]), (self.tol, self.max_iter)
        solutions = [
            part.solve_by_spg(lambdas, own, self.smoothing, *limits)
            if by_spg
            else part.solve(strength, own, *limits)
            for (_, part), own in zip(parts, starts_of(parts, coef, start), strict=True)
        ]
        solution = joined(parts, solutions, self.tol)
        if alpha and not by_spg and solution.stop not in (Stop.CONVERGED, Stop.OUT_OF_STEPS):
            again = self.graph, self.scale, self._parts_of, strength
            solution = without_weak_pairs(solution, *again, *limits)
        return self._of_all_tasks(solution)

    def scores(self, solution: Solution) -> Floats:
        return self._scores(solution, np.arange(len(self.data.y)))

    def held_out(self, solution: Solution, train: Ints, test: Ints) -> float:
        loss, scores = self.loss.on_rows(test), self._scores(solution, test)
        if self.classify and loss.is_half_square:  # A class is no further out than 1.
            scores = scores + (loss.shifted(scores).clip(-1.0, 1.0) - loss.shifted(scores))
        losses = loss.row_losses(scores) * (1 + loss.is_half_square)
        if self.classify:
            losses = np.minimum(losses, WORST_LOG_LOSS)
        return float(losses @ loss.weights / loss.weights.sum())

    def components(self, solution: Solution) -> Floats:
        """Return optimal components: what all tasks share first, and all variation last."""
        if isinstance(solution.detail, np.ndarray):
            return solution.detail
        coef = solution.coef
        components = np.zeros((len(self.level_factors), *coef.shape))
        if len(components) > 1:
            components[0] = coef[0] + (coef - coef[0]).mean(axis=0)
        components[-1] = coef - components[0]
        return components

    def common_model(self, solution: Solution) -> tuple[Floats, float]:
        """Return the tasks' mean coefficients, and an intercept that makes them a typical task.

        Under a link function the mean intercept is not typical: one task with no event drags it
        towards minus infinity. So it is refitted, with the same weight for each task.
        """
        data, coef = self.data, self._own(solution.coef).mean(axis=0)
        if self.loss.is_half_square or not self.fit_intercept:
            return coef, float(self._own(solution.intercept).mean())
        scores = (data.X @ coef)[data.positions]
        centre, shares = scores.mean(), data.weights / data.by_entry(data.task_sums(data.weights))
        loss = replace(self.loss, weights=shares)
        design = TaskRows(as_one_task(data), shares, centred=False)
        level = best_intercepts(loss, design, (scores - centre)[None], loss.null_scores())
        return coef, float(level[0] - centre)

    @property
    def anchor(self) -> Anchor | None:
        """The mean row, and the score to which `intercept_l2` draws each task there."""
        if not (self.fit_intercept and self.intercept_l2):
            return None
        weight = self.intercept_l2 / self.data.n_tasks
        return Anchor(self._moments[0], self._common_score[0], weight)

    @property
    def common_score_stop(self) -> Stop:
        """Why one model of all tasks has no clear optimum, if the anchor had to do without it."""
        return self._common_score[1] if self.anchor else Stop.CONVERGED

    @property
    def _moments(self) -> tuple[Floats, Floats]:
        return self._once("moments", lambda: column_moments(self.data, self.fit_intercept))

    @property
    def _common_score(self) -> tuple[float, Stop]:
        if self.loss.is_quadratic:  # Least squares passes through the means.
            return float(self.loss.null_scores()[0]), Stop.CONVERGED
        return self._once(("score", self.l2), self._fit_as_one_task)

    def _fit_as_one_task(self) -> tuple[float, Stop]:
        data, task = as_one_task(self.data), np.zeros(1, dtype=np.int64)
        one = Component(data, task, no_pairs(1), self.loss, True, self.scale)
        fit = one.part(self.l2).solve(0.0, None, COMMON_SCORE_TOL, None)
        is_certain = fit.objective < NEARLY_EXACT and not self.loss.is_coercive
        if (stop := Stop.NO_MINIMISER if is_certain else fit.stop) is Stop.CONVERGED:
            return float(fit.intercept[0] + self._moments[0] @ fit.coef[0]), stop
        return float(self.loss.null_scores()[0]), stop

    @cached_property
    def _parts(self) -> Parts:
        return self._parts_of(self.graph)

    def _parts_of(self, graph: TaskGraph) -> Parts:
        def split() -> list[Component]:
            return [self._component(*own) for own in graph.parts()]

        components = self._once("components", split) if graph is self.graph else split()
        ridge, anchor = self.l2 / self.data.n_tasks, self.anchor
        return [(component.tasks, component.part(ridge, anchor)) for component in components]

    def _component(self, tasks: Ints, graph: TaskGraph) -> Component:
        def build() -> Component:
            return Component(self.data, tasks, graph, self.loss, self.fit_intercept, self.scale)

        return self._once("whole", build) if graph is self.graph else build()

    def _once(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def _own(self, values: Floats) -> Floats:
        """Pick the values of this problem's tasks."""
        return values if len(values) == self.data.n_tasks else values[self.present]

    def _of_all_tasks(self, solution: Solution) -> Solution:
        if self.present is None:
            return solution
        common, m = self.common_model(solution), len(self.present)
        coef, intercept = np.tile(common[0], (m, 1)), np.full(m, common[1])
        coef[self.present], intercept[self.present] = solution.coef, solution.intercept
        return replace(solution, coef=coef, intercept=intercept)

    def _scores(self, solution: Solution, entries: Ints) -> Floats:
        coef, intercept = self._own(solution.coef), self._own(solution.intercept)
        return task_scores(self.data, entries, coef, intercept)[None]
