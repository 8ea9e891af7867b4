"""`intercept_l2` as one more entry for each task, its *anchor*: a fixed row with a squared loss.

The anchors come after all other entries. X is not copied, and the rows' Gram matrices are reused.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.by_task import TaskDesign, TaskRows
from fastpath._shared.design.conditioning import accurate_product
from fastpath._shared.losses import Curvature, RowLoss, Squared
from fastpath._shared.losses.curvature import DiagonalCurvature


class AnchoredRows(TaskDesign):
    """Centred `rows`, and for each task i the row `anchors[i]` with the weight `weights[i]`."""

    def __init__(self, rows: TaskRows, anchors: Floats, weights: Floats) -> None:
        self.data, self.centred, self.scale = rows.data, True, rows.scale
        self.weights, self.totals = np.append(rows.weights, weights), rows.totals + weights
        self.is_same = rows.is_same and not np.ptp(weights)
        self._rows, self._anchors, self._n = rows, anchors, len(rows.weights)
        # The common centre divides the way from the rows' centre to the anchor by their weights.
        apart = (anchors - rows.means) / rows.scale
        totals = np.where(self.totals > 0, self.totals, 1.0)
        self._shifts = apart * (weights / totals)[:, None]
        self._centred_anchors = apart * (rows.totals / totals)[:, None]
        self._between = apart * np.sqrt(rows.totals * weights / totals)[:, None]
        self.centres = rows.centres + self._shifts

    def times(self, coef: Floats) -> Floats:
        scores = self._rows.times(coef)[0] - self.data.by_entry(np.vecdot(self._shifts, coef))
        return np.concatenate([scores, self.anchor_scores(coef)])[None]

    def anchor_scores(self, coef: Floats) -> Floats:
        """Return the last of `times(coef)`, without reading the rows."""
        return np.vecdot(self._centred_anchors, coef)

    def transposed_times(self, values: Floats) -> Floats:
        own, last = values[:, : self._n], values[0, self._n :, None]
        sums = self._rows.transposed_times(own) + last * self._centred_anchors
        return sums - self.data.task_sums(own[0])[:, None] * self._shifts

    @cached_property
    def grams(self) -> Floats:
        between = self._between[: 1 if self.is_same else None]
        return self._rows.grams + between[:, :, None] * between[:, None]

    def column_squares(self) -> Floats:
        return self._rows.column_squares() + self._between**2

    def roots(self, tasks: slice = slice(None)) -> tuple[Floats, Ints]:
        roots, ends = self._rows.roots(tasks)
        return np.insert(roots, ends, self._between[tasks], 0), ends + 1 + np.arange(len(ends))

    def at_centres(self, coef: Floats) -> Floats:
        return self._rows.at_centres(coef) + np.vecdot(self._shifts, coef)

    def reweighted(self, weights: Floats) -> "AnchoredRows":
        rows = self._rows.reweighted(weights[: self._n])
        return AnchoredRows(rows, self._anchors, weights[self._n :])

    def combined(self, matrix: Floats, origins: Floats) -> "AnchoredRows":
        tasks, units = np.arange(len(origins)), np.sqrt(self.column_squares().sum(axis=0))
        anchors = accurate_product(self._anchors, tasks, origins, tasks, matrix, units * self.scale)
        return AnchoredRows(self._rows.combined(matrix, origins), anchors, self.weights[self._n :])

    def task_sums(self, values: Floats) -> Floats:
        return self.data.task_sums(values[: self._n]) + values[self._n :]

    def by_entry(self, values: Floats) -> Floats:
        return np.concatenate([self.data.by_entry(values), values])


@dataclass(frozen=True, kw_only=True)
class _AnchoredLoss(Squared):
    """The loss of the first entries is `rows`. Only that of the anchors is squared."""

    is_quadratic = False
    rows: RowLoss

    @property
    def is_half_square(self) -> bool:  # type: ignore[override]
        return self.rows.is_half_square

    @property
    def curvature_bound(self) -> float:  # type: ignore[override]
        return max(self.rows.curvature_bound, Squared.curvature_bound)

    @cached_property
    def _terms(self) -> list[tuple[RowLoss, slice]]:
        n = len(self.rows.weights)
        anchors = Squared().on(self.targets[:, n:], self.weights[n:])
        return [(self.rows, slice(n)), (anchors, slice(n, None))]

    def row_losses(self, z: Floats) -> Floats:
        return np.concatenate([term.row_losses(z[:, own]) for term, own in self._terms])

    def value(self, z: Floats) -> float:
        return sum(term.value(z[:, own]) for term, own in self._terms)

    def gradient(self, z: Floats) -> Floats:
        return np.concatenate([term.gradient(z[:, own]) for term, own in self._terms], axis=1)

    def curvature(self, z: Floats) -> Curvature:
        diagonals = [term.curvature(z[:, own]).diagonal for term, own in self._terms]
        return DiagonalCurvature(np.concatenate(diagonals, axis=1))

    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        return sum(term.fenchel_gap(z[:, own], dual[:, own]) for term, own in self._terms)

    def null_scores(self) -> Floats:
        return self.targets[:, -1]


def anchored(
    rows: TaskRows, loss: RowLoss, row: Floats, score: float, weight: float
) -> tuple[TaskDesign, RowLoss]:
    """Add `weight / 2 * (row @ coef[i] + intercept[i] - score)^2` for each task i."""
    m = rows.data.n_tasks
    design = AnchoredRows(rows, np.tile(row, (m, 1)), np.full(m, weight))
    targets = np.append(loss.targets - loss.shifted(np.zeros(1)), np.full(m, score))[None]
    both = Squared() if loss.is_quadratic else _AnchoredLoss(rows=loss)
    return design, both.on(targets, design.weights)
