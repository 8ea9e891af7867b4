"""Rotating the features, where their Gram matrix would lose the differences between them.

No norm notices a rotation, so the problem is unchanged. Directions in which no row varies are left
out, and are checked against the user's own X.
"""

from typing import NamedTuple

import numpy as np

from fastpath._metag.cholesky import cholesky
from fastpath._metag.curvature import is_wide
from fastpath._metag.task_losses import Expansion, TaskLosses
from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.checks import check_memory
from fastpath._shared.design import conditioning
from fastpath._shared.design.by_task import TaskDesign
from fastpath._shared.design.row_space import row_space
from fastpath._shared.inputs.table import BLOCK_ENTRIES

MUCH_WIDER = 3  # Features to a row, beyond which rotating costs less than a d x d matrix.
VECTORS_AT_ONCE = 512  # Bounds the temporary arrays of the check.
MOST_COMPRESSED = 500  # Up to this many features, rows are reduced to a triangle as they are read.


def _n_distinct(design: TaskDesign) -> int:
    return len(design.weights) // (design.data.n_tasks if design.is_same else 1)


def needs_rotation(losses: TaskLosses) -> bool:
    """Whether the features are nearly collinear, or far outnumber the rows."""
    data, most = losses.design.data, MUCH_WIDER if losses.ridge else 1
    if is_wide(data) and data.n_features > most * _n_distinct(losses.design):
        return True
    design, pooled = losses.at_zero.tangent, losses.at_zero.curvature.pooled
    stored = np.sqrt(design.totals @ design.centres**2)
    return cholesky(pooled, -conditioning.gram_floor(np.sqrt(pooled.diagonal()), stored)) is None


class LeftOut(NamedTuple):
    """The verdict on the directions that a rotation leaves out."""

    doubts: list[TaskDesign]  # Those that are real, as columns,
    doubted: Bools  # and the user's columns that they combine.
    rounded: Bools  # The user's columns that depend on others only up to their rounding.


class Rotation:
    """`design` has the rows `(x - origins[i]) @ vectors.T` of each task i of `given`."""

    def __init__(self, given: TaskDesign) -> None:
        data, n = given.data, _n_distinct(given)
        m, d = data.n_tasks, data.n_features
        check_memory(
            8.0 * d * (2 * n + 5 * min(n, d)),
            f"Rotating {d} features that are collinear, or outnumber the rows,",
            "Use fewer features",
        )
        self._given, self._origins = given, data.X[data.positions[data.bounds[:-1]]] * given.centred
        self.spreads = np.sqrt(given.column_squares().sum(axis=0))
        self._stored = np.hypot(self.spreads, np.sqrt(given.totals @ given.centres**2))
        if given.is_same:
            rows = given.roots(slice(1))[0] * np.sqrt(m)
        elif d <= MOST_COMPRESSED:
            size = 1 + BLOCK_ENTRIES * m // (n * d)
            blocks = (given.roots(slice(task, task + size))[0] for task in range(0, m, size))
            rows = conditioning.triangle_of(blocks, d)
        else:
            rows = given.roots()[0]
        self._space = row_space(rows, conditioning.noise_floor(self.spreads, self._stored))
        del rows
        self.vectors = self._space.vectors if len(self._space.pivots) else np.zeros((1, d))
        self.scale, self._user_vectors = given.scale, self.vectors / given.scale
        self.design = given.combined(self._user_vectors.T, self._origins)

    def check_what_is_left_out(self, slopes: Floats) -> LeftOut:
        """Doubt each direction that is more than rounding, or predicts the pooled fit's slopes."""
        given, pivots, d = self._given, self._space.pivots, len(self.spreads)
        left_out, n = LeftOut([], *np.zeros((2, d), dtype=bool)), _n_distinct(given)
        if len(pivots) >= n - self._origins.any() * n * given.data.n_tasks // len(given.weights):
            return left_out  # No row can have anything left.
        rounding = conditioning.zero_rounding(self.spreads, self._stored)
        others = np.setdiff1d(np.arange(d), pivots)
        for start in range(0, len(others), VECTORS_AT_ONCE):
            vectors = self._space.null_vectors(others[start : start + VECTORS_AT_ONCE])
            in_user_units = vectors / given.scale[:, None]
            values = given.combined(in_user_units, self._origins)
            norms = np.sqrt(values.column_squares().sum(axis=0))
            products = values.transposed_times(slopes).sum(axis=0)
            by_slope = values.reweighted(slopes[0] ** 2)
            squares = by_slope.column_squares().sum(axis=0)
            squares += by_slope.totals @ (by_slope.centres - values.centres) ** 2
            is_real = conditioning.are_real(norms, rounding @ abs(vectors), products, squares)
            if is_real.any():
                left_out.doubts.append(given.combined(in_user_units[:, is_real], self._origins))
            for k in np.flatnonzero(norms):
                marks = left_out.doubted if is_real[k] else left_out.rounded
                marks[conditioning.culprits(abs(vectors[:, k]) * self._stored)] = True
        return left_out

    def lift(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """Return coefficients and intercepts in the user's units. Equal rows stay exactly equal."""
        distinct, copies = np.unique(coef, axis=0, return_inverse=True)
        lifted = (distinct @ self._user_vectors)[copies.ravel()]
        return lifted, intercept - np.vecdot(self._origins, lifted)

    def term_sizes(self, coef: Floats) -> Floats:
        """Return the size of each of the user's features' terms in each task's scores."""
        spreads = self.spreads / np.sqrt(self._given.totals.sum() or 1.0)
        return (abs(coef) @ abs(self.vectors)) * (abs(self._origins) / self.scale + spreads)


def neglected_gain(doubts: list[TaskDesign], point: Expansion) -> float:
    """Bound how far the doubted directions could lower the objective; it may be inf."""
    squares = sum(float(np.sum(doubt.transposed_times(point.slopes) ** 2)) for doubt in doubts)
    ridge = point.losses.ridge
    # Twice the ridge's bound, since the dual variables are only close to these slopes.
    return squares / ridge if ridge else np.inf if doubts else 0.0
