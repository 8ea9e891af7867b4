"""The connected components of the task graph, which are solved one by one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastpath._metag.anchors import anchored
from fastpath._metag.curvature import is_wide
from fastpath._metag.graph import TaskGraph
from fastpath._metag.part import Part, Start
from fastpath._metag.rotation import MUCH_WIDER, Rotation
from fastpath._metag.task_graphs import BYTES_PER_PAIR
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskDesign, TaskRows
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._shared.solution import Solution, Stop

Parts = list[tuple[Ints, Part]]  # The tasks of each component, and their problem.


class Anchor(NamedTuple):
    """Each task's loss gains `weight / 2 * (row @ w + b - score)^2`."""

    row: Floats
    score: float
    weight: float


class Component:
    """Connected `tasks` of `data`, with all that does not depend on the strength of any penalty."""

    def __init__(
        self,
        data: TaskData,
        tasks: Ints,
        graph: TaskGraph,
        loss: RowLoss,
        centred: bool,
        scale: Floats,
    ) -> None:
        self.tasks, self._graph, own = tasks, graph, data.keep_tasks(tasks)
        shares = own.weights / own.by_entry(data.n_tasks * own.task_sums(own.weights))
        # Problem (3) has no half before its squares.
        self._loss = loss.on(own.y[None], (1 + loss.is_half_square) * shares, own.offset)
        self._rows = TaskRows(own, self._loss.weights, centred, scale)
        self._rotation: tuple[float, Rotation] | None = None  # The last, by its anchors' weight.

    def terms(self, anchor: Anchor | None) -> tuple[TaskDesign, RowLoss]:
        """Return the design and the loss of these tasks."""
        return anchored(self._rows, self._loss, *anchor) if anchor else (self._rows, self._loss)

    def part(self, ridge: float, anchor: Anchor | None = None) -> Part:
        """Return the problem of these tasks, each with `ridge / 2 * ||w||^2`."""
        weight = anchor.weight if anchor else 0.0

        def rotate(design: TaskDesign) -> Rotation:
            if not (known := self._rotation) or known[0] != weight:
                known = self._rotation = weight, Rotation(design)
            return known[1]

        return Part(*self.terms(anchor), ridge, self._graph, rotate)


def starts_of(parts: Parts, coef: Floats | None, earlier: Solution | None) -> list[Start | None]:
    """Deal out `coef`, and the steppers of the `earlier` solution if they suit these parts."""
    steppers = earlier.detail if earlier else None
    if not (isinstance(steppers, list) and len(steppers) == len(parts)):
        steppers = [None] * len(parts)
    return [
        None if coef is None else Start(coef[tasks], stepper)
        for (tasks, _), stepper in zip(parts, steppers, strict=True)
    ]


def joined(parts: Parts, solutions: Sequence[Solution], tol: float) -> Solution:
    """Return the solution of all tasks. Only the whole gap counts, not each part's own share."""
    whole = max(solutions, key=lambda s: (s.stop is not Stop.CONVERGED, s.gap))
    order = np.argsort(np.concatenate([tasks for tasks, _ in parts]))
    details: Any = [s.detail for s in solutions]
    if isinstance(whole.detail, np.ndarray):  # The raw levels of SPG.
        details = np.concatenate(details, axis=1).take(order, axis=1)
    whole = replace(
        whole,
        coef=np.concatenate([s.coef for s in solutions])[order],
        intercept=np.concatenate([s.intercept for s in solutions])[order],
        objective=sum(s.objective for s in solutions),
        gap=sum(s.gap for s in solutions),
        n_iter=max(s.n_iter for s in solutions),
        detail=details,
    )
    return judged(whole, tol)


def judged(solution: Solution, tol: float) -> Solution:
    """Clear the reason for stopping if the gap is within `tol` after all."""
    is_forgiven = solution.stop is not Stop.CONVERGED and solution.gap <= tol * solution.objective
    return replace(solution, stop=Stop.CONVERGED, columns=()) if is_forgiven else solution


def check_workspace(data: TaskData, graph: TaskGraph, is_quadratic: bool) -> None:
    """Refuse at once a problem whose matrices would not fit in memory."""
    m, d, n = data.n_tasks, data.n_features, len(data.y)
    if is_wide(data):
        curvature, factors = n * d + 2 * min(d, MUCH_WIDER * n) ** 2, n * d + 2 * min(d, n) ** 2
    else:
        curvature, factors = (m + 2) * d * d, 2 * (m + 2) * d * d
    # Another loss holds its curvature at zero, at the pooled fit, at the best point and here.
    check_memory(
        8.0 * (curvature * (1 if is_quadratic else 4) + factors + 20 * m * d)
        + BYTES_PER_PAIR * len(graph.heads),
        f"Fitting {m} tasks with {d} features and {len(graph.heads)} pairs",
        "Use fewer features or a sparser task_graph",
    )
