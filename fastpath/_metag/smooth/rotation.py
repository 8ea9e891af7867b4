"""Rotating the features, where their Gram matrix would lose the differences between them.

No norm notices a rotation, so the problem is unchanged. Directions in which no row varies are left
out, and are checked against the user's own X.
"""

import copy
from typing import Self

import numpy as np

from fastpath._metag.smooth.cholesky import cholesky
from fastpath._metag.smooth.curvature import is_wide
from fastpath._metag.smooth.task_losses import Expansion, TaskLosses
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_memory
from fastpath._shared.design import conditioning
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.design.row_space import row_space
from fastpath._shared.inputs.table import BLOCK_ENTRIES

MUCH_WIDER = 3  # Features to a row, beyond which rotating costs less than a d x d matrix.
MOST_COMPRESSED = 500  # Up to this many features, rows are reduced to a triangle as they are read.


def _n_distinct(design: TaskRows) -> int:
    return len(design.weights) // (design.data.n_tasks if design.is_same else 1)


def needs_rotation(losses: TaskLosses) -> bool:
    """Whether the features are nearly collinear, or far outnumber the rows."""
    data, most = losses.design.data, MUCH_WIDER if losses.ridge else 1
    if is_wide(data) and data.n_features > most * _n_distinct(losses.design):
        return True
    origin = losses.at_zero
    design, pooled = origin.tangent, origin.curvature.pooled
    stored = np.sqrt(design.totals @ design.centres**2)
    return cholesky(pooled, -conditioning.gram_floor(np.sqrt(pooled.diagonal()), stored)) is None


class Rotation:
    """`design` has the rows `(x - origins[i]) @ vectors.T` of each task i of `given`."""

    def __init__(self, given: TaskRows) -> None:
        data, n = given.data, _n_distinct(given)
        m, d = data.n_tasks, data.n_features
        # The rows and their rotated copy; the basis, the triangle, and their panels' temporaries.
        check_memory(
            8.0 * d * (2 * n + 5 * min(n, d)),
            f"Rotating {d} features that are collinear, or outnumber the rows,",
            "Use fewer features",
        )
        self.given, self._origins = given, data.X[data.positions[data.bounds[:-1]]] * given.centred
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
        self.to_user = self.vectors / given.scale
        self.design = given.combined(self.to_user.T, self._origins)
        self._doubts: list[Floats] = []  # The values of the real directions that are left out,
        self.doubted = np.zeros(d, dtype=bool)  # and the user's columns that they combine.
        self._roundings: list[Floats] = []  # The same for directions that are only rounding.
        self.rounded = self.doubted

    def checked(self, slopes: Floats) -> Self:
        """Return a copy that doubts each left-out direction which is real, given these slopes."""
        given, n, d = self.given, _n_distinct(self.given), len(self.spreads)
        n_centres = self._origins.any() * n * given.data.n_tasks // len(given.weights)
        if len(self._space.pivots) >= n - n_centres:  # No row can have anything left.
            return self
        own = copy.copy(self)
        own._doubts, own._roundings = [], []
        own.doubted, own.rounded = np.zeros((2, d), dtype=bool)
        roundings = conditioning.zero_rounding(self.spreads, self._stored)
        for vectors in self._space.null_vectors():
            rows = given.combined(vectors / given.scale[:, None], self._origins)
            for vector, column, centres in zip(vectors.T, rows.data.X.T, rows.means.T, strict=True):
                values = column[rows.data.positions] - rows.data.by_entry(centres)
                if conditioning.is_real(values, given.weights, slopes, roundings @ abs(vector)):
                    own._doubts.append(values)
                    own.doubted[conditioning.culprits(abs(vector) * self._stored)] = True
                elif values.any():
                    own._roundings.append(values)
                    own.rounded[conditioning.culprits(abs(vector) * self._stored)] = True
        return own

    def neglected_gain(self, point: Expansion) -> float:
        """Bound how far the directions left out could lower the objective; it may be inf.

        Without a ridge, those that are only rounding count as zero. A ridge term bounds them too.
        """
        if not (ridge := point.losses.ridge):
            return np.inf if self._doubts else 0.0
        left_out = self._doubts + self._roundings
        gradients = [self.given.data.task_sums(values * point.slopes[0]) for values in left_out]
        # Twice the ridge's bound, since the dual variables are only close to these slopes.
        return float(np.square(gradients).sum()) / ridge

    def lift(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats, Floats]:
        """Return coefficients and intercepts in the user's units. Equal rows stay exactly equal.

        Return also the size of each of the user's features' terms in each task's scores.
        """
        distinct, copies = np.unique(coef, axis=0, return_inverse=True)
        lifted = (distinct @ self.to_user)[copies.ravel()]
        spreads = self.spreads / np.sqrt(self.given.totals.sum() or 1.0)
        terms = (abs(coef) @ abs(self.vectors)) * (abs(self._origins) / self.given.scale + spreads)
        return lifted, intercept - np.vecdot(self._origins, lifted), terms
