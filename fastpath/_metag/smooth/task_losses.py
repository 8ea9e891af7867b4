"""The smooth part of the objective, with each task's intercept at its best value.

It is `loss(scores) + ridge / 2 * ||W||^2`. Calling it gives its second-order expansion at W.
"""

import weakref
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from fastpath._metag.smooth.curvature import TaskCurvature, curvature_of, is_wide
from fastpath._metag.smooth.intercepts import best_intercepts, certain_intercepts, unbounded_sides
from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.losses import RowLoss

# A fit counts as exact below this share of the loss at W = 0: its residuals are then too small
# for float64 to hold six digits of their squares.
EXACT_FIT = 1e-20
LEAST_UNCANCELLED = 1e-3  # Share of its terms at which a value from Gram matrices keeps 12 digits.
# With more, Newton's last steps converge slowly; with less, its first ones overshoot.
DAMPING = 0.01


class TaskLosses:
    """Any loss of one score for each entry of `design`, whose weights it has.

    A quadratic one has its targets centred, which finds the intercepts. Its curvature is fixed, so
    that Gram matrices can stand in for the rows.
    """

    def __init__(self, design: TaskRows, loss: RowLoss, ridge: float) -> None:
        data, self.ridge = design.data, ridge
        self._shifts, self._sides = np.zeros((2, data.n_tasks))  # The next search starts here.
        self._unit = 1.0  # Of the scores. Without a link they have the units of the slopes.
        self._seeks_shifts = design.centred and not loss.is_quadratic
        self.has_grams = loss.is_quadratic and not is_wide(data)
        if self._seeks_shifts:
            self._shifts, self._sides = (
                self._shifts + loss.null_scores(),
                unbounded_sides(loss, data),
            )
            if loss.is_half_square:
                slopes = loss.gradient(data.by_entry(self._shifts)[None])
                self._unit = float(abs(slopes).sum() / loss.weights.sum()) or 1.0
            if self._sides.any():  # The infimum of such a task's loss is zero at any coefficients.
                loss = replace(loss, weights=loss.weights * data.by_entry(self._sides == 0))
                design = design.reweighted(loss.weights)
        elif design.centred:
            targets = loss.targets - loss.shifted(np.zeros(1))
            firsts = targets[0, data.bounds[:-1]]
            targets -= data.by_entry(firsts)
            means = design.task_means(loss.weights * targets[0])
            loss, self._shifts = (
                loss.on(targets - data.by_entry(means), loss.weights),
                firsts + means,
            )
        self.design, self.loss = design, loss
        self.at_zero = origin = self(np.zeros(design.centres.shape))
        # A cycle of references would keep each fold's matrices alive.
        origin.losses = cast(TaskLosses, weakref.proxy(self))
        # A value that is zero but for rounding.
        in_scores = float(origin.bends @ origin.scores[0] ** 2)
        self.negligible = EXACT_FIT * origin.value + EPSILON**2 * in_scores

    def __call__(self, coef: Floats) -> "Expansion":
        point, design = Expansion(self, coef, self._shifts), self.design
        if self.has_grams and coef.any():
            origin = self.at_zero
            gradient = origin.curvature.times(coef) + origin.gradient
            value = origin.value + 0.5 * float(np.vdot(coef, gradient + origin.gradient))
            terms = origin.value + float(np.square(self.column_sizes * coef).sum())
            if value > LEAST_UNCANCELLED * terms:
                point.value, point.gradient, point.rounding = value, gradient, EPSILON * terms
                return point
        scores = design.times(coef) if coef.any() else np.zeros(self.loss.targets.shape)
        if self._seeks_shifts:
            shifts = best_intercepts(self.loss, design.data, scores, self._shifts, self._unit)
            if self._sides.any():
                certain = certain_intercepts(self._sides, design.data, self.loss.shifted(scores))
                shifts = np.where(self._sides == 0, shifts, certain)
            point.shifts = self._shifts = shifts
            scores += design.data.by_entry(shifts)
        point.scores, point.value = scores, self.loss.value(scores) + self.ridge_term(coef)
        return point

    @cached_property
    def column_sizes(self) -> Floats:
        """The weighted norm of each centred column in each task."""
        if not self.has_grams:
            return np.sqrt(self.design.column_squares())
        squares = np.einsum("ijj->ij", self.design.grams)
        return np.sqrt(np.broadcast_to(squares, self.design.centres.shape))

    def residual_sizes(self, slopes: Floats) -> Floats:
        """Return the weighted norm of each task's `slopes / weights`."""
        weights = np.where(self.loss.weights > 0, self.loss.weights, 1.0)
        return np.sqrt(self.design.data.task_sums(slopes[0] ** 2 / weights))

    def ridge_term(self, coef: Floats) -> float:
        return 0.5 * self.ridge * float(np.vdot(coef, coef)) if self.ridge else 0.0


class Expansion:
    """The smooth part near `coef`. `shifts` are the tasks' scores at their centres."""

    value: float

    def __init__(self, losses: TaskLosses, coef: Floats, shifts: Floats) -> None:
        self.losses, self.coef, self.shifts = losses, coef, shifts

    @cached_property
    def scores(self) -> Floats:
        """Computed here only if Gram matrices gave the value."""
        return self.losses.design.times(self.coef)

    @cached_property
    def slopes(self) -> Floats:
        """The gradient in the scores."""
        return self.losses.loss.gradient(self.scores)

    @cached_property
    def gradient(self) -> Floats:
        return self.losses.design.transposed_times(self.slopes) + self.losses.ridge * self.coef

    @cached_property
    def rounding(self) -> float:
        """How far the rounding of the scores may move `value`."""
        terms = np.linalg.norm(self.losses.column_sizes * self.coef, axis=1)
        products = self.losses.residual_sizes(self.slopes) @ terms
        return EPSILON * float(self.value + products + np.vdot(abs(self.slopes), abs(self.scores)))

    @cached_property
    def bends(self) -> Floats:
        """The curvature in each score."""
        loss = self.losses.loss
        return loss.weights if loss.is_quadratic else loss.curvature(self.scores).diagonal[0]

    @property
    def parabolas(self) -> Floats:
        """The curvature of the parabola that touches each entry's loss and has the minimum 0."""
        heights = 2.0 * self.losses.loss.weights * self.losses.loss.row_losses(self.scores)
        return self.slopes[0] ** 2 / np.where(heights > 0, heights, np.inf)

    @cached_property
    def tangent(self) -> TaskRows:
        """The rows under their curvatures. One on a straight stretch of its loss gets a little."""
        design, bends = self.losses.design, self.bends
        if not bends.all():
            bends = np.where(bends > 0, bends, DAMPING * self.parabolas)
        return design if self.losses.loss.is_quadratic else design.reweighted(bends)

    @cached_property
    def curvature(self) -> TaskCurvature:
        if self.losses.loss.is_quadratic and self is not self.losses.at_zero:
            return self.losses.at_zero.curvature
        return curvature_of(self.tangent, self.losses.ridge)

    def absorption_cost(self, forces: Floats, enough: float = 0.0) -> float:
        """Bound how far `value(W) + <forces - gradient, W>` can fall below its value at `coef`.

        Only curvature that holds everywhere counts. No work is spent on lowering a bound that is
        within `enough`.
        """
        ridge = self.losses.ridge
        cost = float(np.vdot(forces, forces)) / (2 * ridge) if ridge else np.inf
        if cost > enough and self.losses.has_grams and (solve := self.curvature.solve_each):
            return 0.5 * float(np.vdot(forces, solve(forces)))
        return cost
