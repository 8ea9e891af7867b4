"""Problem (3) on given data, to be solved at any alpha."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.fusion.task_graphs import BYTES_PER_PAIR, no_pairs
from fastpath._metag.smooth.anchors import Anchor
from fastpath._metag.smooth.curvature import is_wide
from fastpath._metag.smooth.intercepts import best_intercepts
from fastpath._metag.smooth.rotation import MUCH_WIDER
from fastpath._metag.smooth.task_losses import TaskLosses
from fastpath._metag.solvers.certificate import Certificate
from fastpath._metag.solvers.common_score import common_score
from fastpath._metag.solvers.newton import solve_by_newton
from fastpath._metag.solvers.part import Component, Part, minimise
from fastpath._metag.solvers.report import report
from fastpath._metag.solvers.spg import solve_by_spg
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskRows, as_one_task, column_moments, task_scores
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution, Stop

HUGE = 1e100  # A strength beyond any threshold, whose square is still finite.
ABOVE = 1.0 + 1e-12  # Keeps a threshold from rounding to below itself.
ARRAYS = 20  # At most so many of the shape of the coefficients are held at once.
FINAL = Stop.CONVERGED, Stop.OUT_OF_STEPS, Stop.NO_MINIMISER  # No second attempt would help.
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
    room: float = 0.0  # How far below its cap every force stays, in a second attempt.
    _shared: dict[Any, Any] = field(default_factory=dict)  # What all options have in common.

    @classmethod
    def pose(cls, data: TaskData, loss: RowLoss, graph: TaskGraph, **options: Any) -> Self:
        """Give the loss its data. The options are the other fields."""
        _check_workspace(data, graph, loss.is_quadratic)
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
        if "spreads" not in self._shared:
            self._shared["spreads"] = column_moments(self.data, self.fit_intercept)[1]
        spreads = self._shared["spreads"]
        return np.where(spreads > 0, spreads, 1.0)

    def alpha_max(self) -> float:
        """Return the least alpha at which all connected tasks fuse, from just above."""
        strength = max(part.threshold for part in self._parts)
        return float(ABOVE * strength / self.level_factors[-1])

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        """An `alpha` of 0 fits each task alone, and one of inf fuses all connected tasks."""
        by_spg = self.solver == "spg" and alpha < np.inf
        if by_spg and alpha > HUGE:
            raise ValueError(f'alpha must be at most {HUGE} for solver="spg", got {alpha:g}.')
        lambdas = min(alpha, HUGE / self.level_factors[-1]) * self.level_factors
        if not alpha and self.smoothing is None and (separate := self._fit_separately()):
            return self._of_all_tasks(separate)
        parts = (self if alpha else self._on_graph(no_pairs(self.data.n_tasks)))._parts
        coef, details = (self._own(start.coef), start.detail) if start else (None, None)
        if not (isinstance(details, list) and len(details) == len(parts)):
            details = [None] * len(parts)
        found, limits = [], (self.tol, self.max_iter)
        for part, detail in zip(parts, details, strict=True):
            if by_spg:
                found.append(solve_by_spg(part, lambdas, coef, self.smoothing, *limits))
            else:
                found.append(solve_by_newton(part, lambdas[-1], coef, detail, *limits, self.room))
        solution = self._judged(_joined(parts, found))
        if solution.stop not in FINAL and not (by_spg or self.room):
            solution = self._judged(self._second_attempt(solution, alpha))
        return self._of_all_tasks(solution)

    def path(self, alphas: Floats) -> Iterator[Solution]:
        """Start each fit on the line through the last two, which saves a tenth of the time."""
        start = last = None
        for k, alpha in enumerate(alphas.tolist()):
            yield (found := self.solve(alpha, start))
            start = found
            if last and alphas[k - 1] > alpha and k + 1 < len(alphas):
                share = min((alpha - alphas[k + 1]) / (alphas[k - 1] - alpha), 1.0)
                start = replace(found, coef=found.coef + share * (found.coef - last.coef))
            last = found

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
        one = as_one_task(data), (scores - centre)[None], loss.null_scores()
        return coef, float(best_intercepts(loss, *one)[0] - centre)

    @property
    def anchor(self) -> Anchor | None:
        """The mean row, and the score to which `intercept_l2` draws each task there."""
        if not (self.fit_intercept and self.intercept_l2):
            return None
        if "mean row" not in self._shared:
            rows = TaskRows(as_one_task(self.data), self.loss.weights, centred=True)
            rounding = rows.transposed_times(rows.weights[None])
            self._shared["mean row"] = np.vstack([rows.means, rounding])
        if self.loss.is_quadratic:  # Least squares passes through the means.
            score, stop = float(self.loss.null_scores()[0]), Stop.CONVERGED
        else:
            if (key := ("score", self.l2)) not in self._shared:
                one = as_one_task(self.data), np.arange(1), no_pairs(1), self.loss, True, self.scale
                self._shared[key] = common_score(Component(*one), self.l2)
            score, stop = self._shared[key]
        return Anchor(self._shared["mean row"], score, self.intercept_l2 / self.data.n_tasks, stop)

    @property
    def common_score_stop(self) -> Stop:
        """Why one model of all tasks has no clear optimum, if the anchor had to do without it."""
        return anchor.stop if (anchor := self.anchor) else Stop.CONVERGED

    @cached_property
    def _parts(self) -> list[Part]:
        if "components" not in self._shared:
            terms = self.loss, self.fit_intercept, self.scale
            found = [Component(self.data, tasks, own, *terms) for tasks, own in self.graph.parts()]
            self._shared["components"] = found
        parts, ridge, anchor = [], self.l2 / self.data.n_tasks, self.anchor
        for component in self._shared["components"]:
            parts.append(Part(component, ridge, anchor))
        return parts

    @property
    def _losses(self) -> TaskLosses:
        """The smooth part for all tasks, in their own order and unrotated."""
        if (key := ("losses", self.l2, self.intercept_l2)) not in self._shared:
            m, terms = self.data.n_tasks, (self.loss, self.fit_intercept, self.scale)
            whole = Component(self.data, np.arange(m), self.graph, *terms)
            self._shared[key] = TaskLosses(*whole.terms(self.anchor), self.l2 / m)
        return self._shared[key]

    def _on_graph(self, graph: TaskGraph, **options: Any) -> Self:
        return replace(self, graph=graph, present=None, _shared={}, **options)

    def _fit_separately(self) -> Solution | None:
        """Fit all tasks in one batch, unless some task's own curvature is too weak to certify."""
        origin = self._losses.at_zero
        if origin.absorption_cost(origin.coef) == np.inf:
            return None
        point = minimise(origin, separately=True)
        proof = Certificate(no_pairs(len(origin.coef)), np.zeros(0), point, self.tol)
        proof.offer_absorbed(point, origin.coef)
        return found if (found := report(proof, 1, True)).stop is Stop.CONVERGED else None

    def _second_attempt(self, first: Solution, alpha: float) -> Solution:
        """Solve again, where rounding may be what holds the gap open.

        It overloads pairs with very low caps. So every force stays the same `room` below its cap,
        and pairs with too little are cut: fewer pairs can only lower the optimum. Each of the two
        takes at most a quarter of the allowed gap. Half is left, also for storing the answer.
        """
        graph, caps = self.graph, alpha * self.level_factors[-1] * self.graph.weights
        total_length = float(graph.lengths(first.coef * self.scale).sum()) or np.inf
        if not (alpha and (room := self.tol * first.objective / (8 * total_length))):
            return first
        is_cut = caps <= 2.0 * room
        relaxed = self._on_graph(graph.keep_pairs(~is_cut), room=room, tol=self.tol / 2)
        second = relaxed.solve(alpha, replace(first, detail=None))
        bound = max(first.objective - first.gap, second.objective - second.gap)
        cut = float((caps * is_cut) @ graph.lengths(second.coef * self.scale))
        second = replace(second, objective=second.objective + cut)
        best = second if second.objective < first.objective else first
        gap, n_iter = abs(best.objective - bound), first.n_iter + second.n_iter
        return replace(best, gap=gap, n_iter=n_iter, stop=first.stop, columns=first.columns)

    def _judged(self, found: Solution) -> Solution:
        """Clear the reason for stopping if the whole gap is within `tol` after all."""
        is_forgiven = found.stop is not Stop.CONVERGED and found.gap <= self.tol * found.objective
        return replace(found, stop=Stop.CONVERGED, columns=()) if is_forgiven else found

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


def _joined(parts: list[Part], solutions: list[Solution]) -> Solution:
    """Return the solution of all tasks, with the reason for stopping of the worst part."""
    worst = max(solutions, key=lambda s: (s.stop is not Stop.CONVERGED, s.gap))
    order = np.argsort(np.concatenate([part.tasks for part in parts]))
    details: Any = [s.detail for s in solutions]
    if isinstance(worst.detail, np.ndarray):  # The raw levels of SPG.
        details = np.concatenate(details, axis=1).take(order, axis=1)
    return replace(
        worst,
        coef=np.concatenate([s.coef for s in solutions])[order],
        intercept=np.concatenate([s.intercept for s in solutions])[order],
        objective=sum(s.objective for s in solutions),
        gap=sum(s.gap for s in solutions),
        n_iter=max(s.n_iter for s in solutions),
        detail=details,
    )


def _check_workspace(data: TaskData, graph: TaskGraph, is_quadratic: bool) -> None:
    """Refuse at once a problem whose matrices would not fit in memory."""
    m, d, n = data.n_tasks, data.n_features, len(data.y)
    if is_wide(data):
        curvature, factors = n * d + 2 * min(d, MUCH_WIDER * n) ** 2, n * d + 2 * min(d, n) ** 2
    else:
        curvature, factors = (m + 2) * d * d, 2 * (m + 2) * d * d
    # Another loss holds its curvature at zero, at the pooled fit, at the best point and here.
    check_memory(
        8.0 * (curvature * (1 if is_quadratic else 4) + factors + ARRAYS * m * d)
        + BYTES_PER_PAIR * len(graph.heads),
        f"Fitting {m} tasks with {d} features and {len(graph.heads)} pairs",
        "Use fewer features or a sparser task_graph",
    )
