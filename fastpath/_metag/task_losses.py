"""The smooth part of the objective, with each task's intercept at its best value.

It is `loss(scores) + ridge / 2 * ||W||^2`. Calling it gives its second-order expansion at W.
"""

import weakref
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from fastpath._metag.anchors import AnchoredRows
from fastpath._metag.curvature import GramCurvature, TaskCurvature, curvature_of, is_wide
from fastpath._metag.intercepts import best_intercepts, certain_intercepts, unbounded_sides
from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.design.by_task import TaskDesign
from fastpath._shared.losses import RowLoss

# A fit counts as exact below this share of the loss at W = 0: its residuals are then too small
# for float64 to hold six digits of their squares.
EXACT_FIT = 1e-20
LEAST_UNCANCELLED = 1e-3  # Share of its terms at which a value from Gram matrices keeps 12 digits.
# With more, Newton's last steps converge slowly; with less, its first ones overshoot.
DAMPING = 0.01


class TaskLosses:
    """Any loss of one score for each entry of `design`, whose weights it has."""

    def __init__(self, design: TaskDesign, loss: RowLoss, ridge: float) -> None:
        self.design, self.loss, self.ridge = design, loss, ridge
        self.sides = unbounded_sides(loss, design.data) * design.centred
        self._shifts = np.full(design.data.n_tasks, loss.null_scores()[0] * design.centred)
        self._unit = 1.0  # Of the scores. Without a link they have the units of the slopes.
        if loss.is_half_square:
            slopes = loss.gradient(design.by_entry(self._shifts)[None])
            self._unit = float(abs(slopes).sum() / loss.weights.sum()) or 1.0
        if self.sides.any():  # The infimum of such a task's loss is zero at any coefficients.
            self.loss = replace(loss, weights=loss.weights * design.by_entry(self.sides == 0))
            self.design = design.reweighted(self.loss.weights)

    def __call__(self, coef: Floats) -> "Expansion":
        return Expansion(self, coef)

    def scores(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the scores, and the best shift of each task's, which they include."""
        design, scores = self.design, self.design.times(coef)
        if not design.centred:
            return scores, self._shifts
        shifts = best_intercepts(self.loss, design, scores, self._shifts, self._unit)
        if self.sides.any():
            certain = certain_intercepts(self.sides, design.data, self.loss.shifted(scores))
            shifts = np.where(self.sides == 0, shifts, certain)
        self._shifts = shifts  # The next search starts here.
        return scores + design.by_entry(shifts), shifts

    @cached_property
    def at_zero(self) -> "Expansion":
        """The expansion at W = 0."""
        origin = self(np.zeros_like(self.design.centres))
        # A cycle of references would keep each fold's matrices alive.
        origin.losses = cast(TaskLosses, weakref.proxy(self))
        return origin

    @cached_property
    def negligible(self) -> float:
        """A value that is zero but for rounding."""
        origin = self.at_zero
        return EXACT_FIT * origin.value + EPSILON**2 * float(origin.bends @ origin.scores[0] ** 2)

    @cached_property
    def column_sizes(self) -> Floats:
        """The weighted norm of each centred column in each task."""
        return np.sqrt(self.design.column_squares())

    def residual_sizes(self, slopes: Floats) -> Floats:
        """Return the weighted norm of each task's `slopes / weights`."""
        weights = self.loss.weights
        return np.sqrt(self.design.task_sums(slopes[0] ** 2 / np.where(weights > 0, weights, 1.0)))

    def largest_curvature(self) -> float:
        """Return a bound on the Hessian's eigenvalues at any point, which may be infinite."""
        gram = curvature_of(self.design, 0.0).largest_eigenvalue()
        return self.loss.curvature_bound * gram + self.ridge

    def ridge_term(self, coef: Floats) -> float:
        return 0.5 * self.ridge * float(np.vdot(coef, coef)) if self.ridge else 0.0


class QuadraticTaskLosses(TaskLosses):
    """The shortcut for a quadratic loss: centring finds the intercepts, and curvature is fixed."""

    def __init__(self, design: TaskDesign, loss: RowLoss, ridge: float) -> None:
        self.design, self.ridge, self.means = design, ridge, np.zeros(design.data.n_tasks)
        targets = loss.targets - loss.shifted(np.zeros(1))
        if design.centred:
            firsts = targets[0, design.data.bounds[:-1]]
            targets = targets - design.by_entry(firsts)
            shifts = design.task_means(loss.weights * targets[0])
            targets, self.means = targets - design.by_entry(shifts), firsts + shifts
        self.loss = loss.on(targets, loss.weights)

    def __call__(self, coef: Floats) -> "Expansion":
        return _QuadraticExpansion(self, coef)

    def scores(self, coef: Floats) -> tuple[Floats, Floats]:
        return self.design.times(coef), self.means

    @cached_property
    def column_sizes(self) -> Floats:
        if is_wide(self.design.data):
            return super().column_sizes
        squares = np.einsum("ijj->ij", self.design.grams)
        return np.sqrt(np.broadcast_to(squares, self.design.centres.shape))

    @cached_property
    def curvature(self) -> TaskCurvature:
        return curvature_of(self.design, self.ridge)


def task_losses(design: TaskDesign, loss: RowLoss, ridge: float) -> TaskLosses:
    """Return the smooth part in the form that suits the loss."""
    kind = QuadraticTaskLosses if loss.is_quadratic else TaskLosses
    return kind(design, loss, ridge)


class Expansion:
    """The smooth part near `coef`, computed from the rows."""

    def __init__(self, losses: TaskLosses, coef: Floats) -> None:
        self.losses, self.coef = losses, coef

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        return self.losses.scores(self.coef)

    @property
    def scores(self) -> Floats:
        return self._scores[0]

    @property
    def intercept(self) -> Floats:
        return self._scores[1] - self.losses.design.at_centres(self.coef)

    @cached_property
    def value(self) -> float:
        return self.losses.loss.value(self.scores) + self.losses.ridge_term(self.coef)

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
        products = float(self.losses.residual_sizes(self.slopes) @ terms)
        return EPSILON * (
            self.value + products + float(np.vdot(abs(self.slopes), abs(self.scores)))
        )

    @property
    def bends(self) -> Floats:
        """The curvature in each score."""
        return self.losses.loss.curvature(self.scores).diagonal[0]

    @property
    def task_bends(self) -> Floats:
        """The curvature in each task's intercept."""
        return self.losses.design.task_sums(self.bends)

    @property
    def anchor_slopes(self) -> Floats:
        return self.slopes[0, len(self.losses.design.data.y) :]

    @cached_property
    def tangent(self) -> TaskDesign:
        """The rows under their curvatures. One on a straight stretch of its loss is given a little.

        That is `DAMPING` times the curvature of the parabola that touches it and has minimum 0.
        """
        losses, bends = self.losses, self.bends
        if not bends.all() and (is_straight := (bends == 0) & (self.slopes[0] != 0)).any():
            heights = 2.0 * losses.loss.weights * losses.loss.row_losses(self.scores)
            added = DAMPING * self.slopes[0] ** 2
            bends = np.divide(added, heights, bends.copy(), where=is_straight & (heights > 0))
        return losses.design.reweighted(bends)

    @cached_property
    def curvature(self) -> TaskCurvature:
        return curvature_of(self.tangent, self.losses.ridge)

    def absorption_cost(self, forces: Floats, enough: float = 0.0) -> float:
        """Bound how far `value(W) + <forces - gradient, W>` can fall below its value at `coef`.

        No work is spent on lowering a bound that is within `enough`.
        """
        ridge = self.losses.ridge  # The only curvature that holds everywhere.
        return float(np.vdot(forces, forces)) / (2 * ridge) if ridge else np.inf


class _QuadraticExpansion(Expansion):
    losses: QuadraticTaskLosses

    def __init__(self, losses: QuadraticTaskLosses, coef: Floats) -> None:
        super().__init__(losses, coef)
        if not coef.any():
            self._scores = np.zeros_like(losses.loss.targets), losses.means
        elif not is_wide(losses.design.data):
            origin, curvature = losses.at_zero, losses.curvature
            gradient = curvature.times(coef) + origin.gradient
            value = origin.value + 0.5 * float(np.vdot(coef, gradient + origin.gradient))
            terms = origin.value + float(np.square(losses.column_sizes * coef).sum())
            if value > LEAST_UNCANCELLED * terms:
                self.value, self.gradient, self.rounding = value, gradient, EPSILON * terms

    @property
    def intercept(self) -> Floats:
        return self.losses.means - self.losses.design.at_centres(self.coef)

    @property
    def bends(self) -> Floats:
        return self.losses.loss.weights

    @property
    def task_bends(self) -> Floats:
        return self.losses.design.totals

    @cached_property
    def tangent(self) -> TaskDesign:
        return self.losses.design

    @cached_property
    def curvature(self) -> TaskCurvature:
        return self.losses.curvature

    @property
    def anchor_slopes(self) -> Floats:
        loss, design, n = self.losses.loss, self.losses.design, len(self.losses.design.data.y)
        scores = cast(AnchoredRows, design).anchor_scores(self.coef)
        return loss.weights[n:] * (scores - loss.targets[0, n:])

    def absorption_cost(self, forces: Floats, enough: float = 0.0) -> float:
        cost, curvature = super().absorption_cost(forces), self.curvature
        if cost > enough and isinstance(curvature, GramCurvature) and curvature.solve_each:
            return 0.5 * float(np.vdot(forces, curvature.solve_each(forces)))
        return cost
