"""Each task's rows times that task's coefficients, centred and scaled without a copy of X."""

import math
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints, read_only
from fastpath._shared.design.base import ENTRIES_PER_CALL, Design
from fastpath._shared.design.conditioning import accurate_product
from fastpath._shared.inputs.table import BLOCK_ENTRIES
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.jit import kernel, row_kernel

WORTH_CALLING_BLAS = 20_000  # Multiplications in a Gram matrix: fewer cost less than the call.
ANCHOR = -1  # The position of an entry whose row is not in X.

Rows = tuple[Floats, Ints, Floats]  # X, the entries' positions in it, and the anchor.


class TaskRows(Design):
    """The entries of `data`. One of task i has the score `(x / scale - centres[i]) @ coef[i]`.

    If `centred`, the centres are the tasks' weighted means, which eliminates the intercepts. An
    entry at the position `ANCHOR` has the row `anchor[0]`, and `anchor[1]` is that row's rounding.
    """

    def __init__(
        self,
        data: TaskData,
        weights: Floats,
        centred: bool,
        scale: Floats | None = None,
        anchor: Floats | None = None,
    ) -> None:
        self.data, self.weights, self.centred = data, weights, centred
        self.scale = np.ones(data.n_features) if scale is None else scale
        self.anchor = np.zeros((2, data.n_features)) if anchor is None else anchor
        self.totals = data.task_sums(weights)
        self._rows = read_only(data.X), read_only(data.positions), read_only(self.anchor[0])
        self._pieces = _pieces(data.bounds, data.n_features)
        self.means = np.zeros((data.n_tasks, data.n_features))  # In the user's units.
        if centred:
            # Averaging about the first row centres a constant column to exactly zero.
            self.means += data.X[data.positions[data.bounds[:-1]]]
            totals = np.where(self.totals > 0, self.totals, 1.0)[:, None]
            self.means += self.transposed_times(weights[None]) * self.scale / totals
        self.centres = self.means / self.scale
        # Whether all tasks have the same rows and weights.
        self.is_same = data.same_design and not np.ptp(weights.reshape(data.n_tasks, -1), 0).any()

    def times(self, coef: Floats) -> Floats:
        scores, coef = np.empty((1, len(self.weights))), coef / self.scale
        for bounds in self._pieces:
            _multiply(self._rows, bounds, self.means, coef, scores[0])
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        sums = np.zeros(self.means.shape)
        for bounds in self._pieces:
            _add_rows(self._rows, bounds, self.means, values[0], sums)
        return sums / self.scale

    def column_squares(self) -> Floats:
        """Return the diagonal of each task's Gram matrix."""
        sums = np.zeros(self.means.shape)
        for bounds in self._pieces:
            _add_squares(self._rows, bounds, self.means, self.weights, sums)
        return sums / self.scale**2

    def roots(self, tasks: slice = slice(None)) -> tuple[Floats, Ints]:
        """Return these tasks' rows times the roots of their weights, and where each task ends."""
        first, last, _ = tasks.indices(self.data.n_tasks)
        bounds = self.data.bounds[first : last + 1]
        roots = np.empty((bounds[-1] - bounds[0], self.data.n_features))
        _scale_rows(self._rows, bounds, self.means[first:], self.weights, roots)
        roots /= self.scale
        return roots, bounds[1:] - bounds[0]

    @cached_property
    def grams(self) -> Floats:
        """The weighted Gram matrix of each task, or just one if `is_same`."""
        d, n_tasks = self.data.n_features, 1 if self.is_same else self.data.n_tasks
        grams, bounds = np.empty((n_tasks, d, d)), self.data.bounds[: n_tasks + 1]
        if bounds[-1] * d * d < WORTH_CALLING_BLAS * n_tasks:
            grams[:] = 0.0
            for piece in self._pieces:
                _add_grams(self._rows, piece, self.means, self.weights, np.empty(d), grams)
        else:
            size = min(self.data.sizes.max(), 1 + BLOCK_ENTRIES // d)
            buffer = np.empty((size, d))
            for task, (first, last) in enumerate(pairwise(bounds.tolist())):
                for start in range(first, last, size):
                    own, root = np.array([start, min(start + size, last)]), buffer[: last - start]
                    _scale_rows(self._rows, own, self.means[task:], self.weights, root)
                    if start == first:
                        np.matmul(root.T, root, out=grams[task])
                    else:
                        grams[task] += root.T @ root
        if (self.scale != 1.0).any():
            grams /= np.outer(self.scale, self.scale)
        return grams

    def task_means(self, weighted: Floats) -> Floats:
        """Return each task's weighted mean, given each entry's value times its weight."""
        return self.data.task_sums(weighted) / np.where(self.totals > 0, self.totals, 1.0)

    def reweighted(self, weights: Floats) -> "TaskRows":
        """Return the same entries under other weights, and so about other centres."""
        return TaskRows(self.data, weights, self.centred, self.scale, self.anchor)

    def combined(self, matrix: Floats, origins: Floats) -> "TaskRows":
        """Return a copy whose rows are `(x - origins[i]) @ matrix`, x being in the user's units."""
        data, n_entries = self.data, len(self.weights)
        n = int(data.sizes[0]) if data.same_design else n_entries
        rows, owners = data.positions[:n], data.entry_tasks[:n]
        units = np.sqrt(self.column_squares().sum(axis=0)) * self.scale
        X = accurate_product(data.X, rows, origins, owners, matrix, units)
        if len(owners := owners[rows == ANCHOR]):
            anchors = accurate_product(self.anchor, 0 * owners, origins, owners, matrix, units)
            X[rows == ANCHOR] = anchors + self.anchor[1] @ matrix
        data = replace(data, X=X, positions=np.arange(n_entries) % n)
        return TaskRows(data, self.weights, self.centred)


def as_one_task(data: TaskData) -> TaskData:
    """Return the same entries, all in one task."""
    return replace(data, bounds=data.bounds[[0, -1]])


def column_moments(data: TaskData, centred: bool) -> tuple[Floats, Floats]:
    """Return each column's centre and its root mean square about that, over all entries.

    A column that varies by no more than its rounding has a spread of zero.
    """
    rows = TaskRows(as_one_task(data), data.weights / data.weights.sum(), centred)
    centres, spreads = rows.means[0], np.sqrt(rows.column_squares()[0])
    return centres, spreads * (spreads > EPSILON * abs(centres))


def task_scores(data: TaskData, entries: Ints, coef: Floats, intercept: Floats) -> Floats:
    """Return `x @ coef[i] + intercept[i]` for these sorted entries."""
    rows = read_only(data.X), read_only(data.positions[entries]), read_only(data.X[0])
    bounds, scores = np.searchsorted(entries, data.bounds), np.empty(len(entries))
    for piece in _pieces(bounds, data.n_features):
        _multiply(rows, piece, np.zeros(coef.shape), coef.copy(), scores)
    return scores + intercept.repeat(bounds[1:] - bounds[:-1])


def _pieces(bounds: Ints, n_features: int) -> list[Ints]:
    """Cut the tasks' entries into runs that one call of a kernel may read."""
    size = 1 + ENTRIES_PER_CALL // n_features
    starts = range(0, bounds[-1], size)
    return [bounds] if len(starts) == 1 else [bounds.clip(start, start + size) for start in starts]


@partial(kernel, inline="always")
def _row(rows: Rows, entry: int) -> Floats:
    X, positions, anchor = rows
    return anchor if positions[entry] == ANCHOR else X[positions[entry]]


@row_kernel
def _multiply(rows: Rows, bounds: Ints, centres: Floats, coef: Floats, scores: Floats) -> None:
    for i in range(len(coef)):
        for entry in range(bounds[i], bounds[i + 1]):
            x, total = _row(rows, entry), 0.0
            for k in range(len(x)):
                total += (x[k] - centres[i, k]) * coef[i, k]
            scores[entry] = total


@row_kernel
def _add_rows(rows: Rows, bounds: Ints, centres: Floats, values: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        for entry in range(bounds[i], bounds[i + 1]):
            x, value = _row(rows, entry), values[entry]
            for k in range(len(x)):
                sums[i, k] += (x[k] - centres[i, k]) * value


@row_kernel
def _add_squares(rows: Rows, bounds: Ints, centres: Floats, weights: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        for entry in range(bounds[i], bounds[i + 1]):
            x, weight = _row(rows, entry), weights[entry]
            for k in range(len(x)):
                sums[i, k] += (x[k] - centres[i, k]) ** 2 * weight


@row_kernel
def _add_grams(
    rows: Rows, bounds: Ints, centres: Floats, weights: Floats, centred: Floats, grams: Floats
) -> None:
    for i in range(len(grams)):
        for entry in range(bounds[i], bounds[i + 1]):
            x = _row(rows, entry)
            for k in range(len(x)):
                centred[k] = x[k] - centres[i, k]
            for j in range(len(x)):
                weighted = centred[j] * weights[entry]
                for k in range(len(x)):
                    grams[i, j, k] += weighted * centred[k]


@row_kernel
def _scale_rows(rows: Rows, bounds: Ints, centres: Floats, weights: Floats, out: Floats) -> None:
    for i in range(len(bounds) - 1):
        for entry in range(bounds[i], bounds[i + 1]):
            x, root, slot = _row(rows, entry), math.sqrt(weights[entry]), entry - bounds[0]
            for k in range(len(x)):
                out[slot, k] = (x[k] - centres[i, k]) * root
