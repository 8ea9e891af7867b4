"""Each task's rows times that task's coefficients, centred and scaled without a copy of X."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints, read_only
from fastpath._shared.design.base import ENTRIES_PER_CALL, Design
from fastpath._shared.design.conditioning import accurate_product
from fastpath._shared.inputs.table import BLOCK_ENTRIES
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.jit import vector_kernel

WORTH_CALLING_BLAS = 20_000  # Multiplications in a Gram matrix: fewer cost less than the call.


class TaskDesign(Design):
    """Entries that each belong to a task i, and have the score `(x - centres[i]) @ coef[i]`.

    If `centred`, the centres are the tasks' weighted means, which eliminates the intercepts.
    """

    data: TaskData
    centred: bool
    totals: Floats  # Of each task's weights.
    scale: Floats  # What each column of X is divided by.
    is_same: bool  # Whether all tasks have the same rows and weights.

    @property
    @abstractmethod
    def grams(self) -> Floats:
        """The weighted Gram matrix of each task, or just one if `is_same`."""

    @abstractmethod
    def column_squares(self) -> Floats:
        """Return the diagonal of each task's Gram matrix."""

    @abstractmethod
    def roots(self, tasks: slice = slice(None)) -> tuple[Floats, Ints]:
        """Return these tasks' rows times the roots of their weights, and where each task ends."""

    @abstractmethod
    def at_centres(self, coef: Floats) -> Floats:
        """Return `centres[i] @ coef[i]`, rounded as it is in the user's units."""

    @abstractmethod
    def reweighted(self, weights: Floats) -> "TaskDesign":
        """Return the same entries under other weights, and so about other centres."""

    @abstractmethod
    def combined(self, matrix: Floats, origins: Floats) -> "TaskDesign":
        """Return a copy whose rows are `(x - origins[i]) @ matrix`, x being in the user's units."""

    def task_sums(self, values: Floats) -> Floats:
        """Sum a value of each entry over each task."""
        return self.data.task_sums(values)

    def by_entry(self, values: Floats) -> Floats:
        """Repeat a value of each task for each of its entries."""
        return self.data.by_entry(values)

    def task_means(self, weighted: Floats) -> Floats:
        """Return each task's weighted mean, given each entry's value times its weight."""
        return self.task_sums(weighted) / np.where(self.totals > 0, self.totals, 1.0)


class TaskRows(TaskDesign):
    """The entries of `data`, read from its X."""

    def __init__(
        self, data: TaskData, weights: Floats, centred: bool, scale: Floats | None = None
    ) -> None:
        self.data, self.weights, self.centred = data, weights, centred
        self.scale = np.ones(data.n_features) if scale is None else scale
        self.totals = data.task_sums(weights)
        self._rows = read_only(data.X), read_only(data.positions)
        self._pieces = _pieces(data.bounds, data.n_features)
        self.means = np.zeros((data.n_tasks, data.n_features))  # In the user's units.
        if centred:
            # Averaging about the first row centres a constant column to exactly zero.
            self.means += data.X[data.positions[data.bounds[:-1]]]
            self.means += self._sums(weights) / np.where(self.totals > 0, self.totals, 1.0)[:, None]
        self.centres = self.means / self.scale

    @cached_property
    def is_same(self) -> bool:  # type: ignore[override]
        data = self.data
        return data.same_design and not np.ptp(self.weights.reshape(data.n_tasks, -1), 0).any()

    def times(self, coef: Floats) -> Floats:
        scores, coef = np.empty((1, len(self.weights))), coef / self.scale
        for bounds in self._pieces:
            _multiply(*self._rows, bounds, self.means, coef, scores[0])
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        return self._sums(values[0]) / self.scale

    def _sums(self, values: Floats) -> Floats:
        sums = np.zeros(self.means.shape)
        for bounds in self._pieces:
            _multiply_transposed(*self._rows, bounds, self.means, values, sums)
        return sums

    def column_squares(self) -> Floats:
        sums = np.zeros(self.means.shape)
        for bounds in self._pieces:
            _add_squares(*self._rows, bounds, self.means, self.weights, sums)
        return sums / self.scale**2

    def roots(self, tasks: slice = slice(None)) -> tuple[Floats, Ints]:
        first, last, _ = tasks.indices(self.data.n_tasks)
        bounds = self.data.bounds[first : last + 1]
        roots = np.empty((bounds[-1] - bounds[0], self.data.n_features))
        _scale_rows(*self._rows, bounds, self.means[first:], self.weights, roots)
        roots /= self.scale
        return roots, bounds[1:] - bounds[0]

    @cached_property
    def grams(self) -> Floats:
        d, n_tasks = self.data.n_features, 1 if self.is_same else self.data.n_tasks
        grams, bounds = np.zeros((n_tasks, d, d)), self.data.bounds[: n_tasks + 1]
        if bounds[-1] * d * d < WORTH_CALLING_BLAS * n_tasks:
            for piece in self._pieces:
                _add_grams(*self._rows, piece, self.means, self.weights, grams)
        else:
            size = min(self.data.sizes.max(), 1 + BLOCK_ENTRIES // d)
            buffer = np.empty((size, d))
            for task, (first, last) in enumerate(pairwise(bounds.tolist())):
                for start in range(first, last, size):
                    own, root = np.array([start, min(start + size, last)]), buffer[: last - start]
                    _scale_rows(*self._rows, own, self.means[task:], self.weights, root)
                    if start == first:
                        np.matmul(root.T, root, out=grams[task])
                    else:
                        grams[task] += root.T @ root
        if (self.scale != 1.0).any():
            grams /= np.outer(self.scale, self.scale)
        return grams

    def at_centres(self, coef: Floats) -> Floats:
        return np.vecdot(self.means, coef / self.scale)

    def reweighted(self, weights: Floats) -> "TaskRows":
        return TaskRows(self.data, weights, self.centred, self.scale)

    def combined(self, matrix: Floats, origins: Floats) -> "TaskRows":
        data, n_entries = self.data, len(self.weights)
        n = int(data.sizes[0]) if data.same_design else n_entries
        units = np.sqrt(self.column_squares().sum(axis=0)) * self.scale
        X = accurate_product(data.X, data.positions[:n], origins, data.entry_tasks, matrix, units)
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
    rows = read_only(data.X), read_only(data.positions[entries])
    bounds, scores = np.searchsorted(entries, data.bounds), np.empty(len(entries))
    for piece in _pieces(bounds, data.n_features):
        _multiply(*rows, piece, np.zeros(coef.shape), coef.copy(), scores)
    return scores + intercept.repeat(bounds[1:] - bounds[:-1])


def _pieces(bounds: Ints, n_features: int) -> list[Ints]:
    """Cut the tasks' entries into runs that one call of a kernel may read."""
    size = 1 + ENTRIES_PER_CALL // n_features
    starts = range(0, bounds[-1], size)
    return [bounds] if len(starts) == 1 else [bounds.clip(start, start + size) for start in starts]


@vector_kernel
def _multiply(
    X: Floats, positions: Ints, bounds: Ints, centres: Floats, coef: Floats, scores: Floats
) -> None:
    for i in range(len(coef)):
        for entry in range(bounds[i], bounds[i + 1]):
            row, total = positions[entry], 0.0
            for k in range(X.shape[1]):
                total += (X[row, k] - centres[i, k]) * coef[i, k]
            scores[entry] = total


@vector_kernel
def _multiply_transposed(
    X: Floats, positions: Ints, bounds: Ints, centres: Floats, values: Floats, sums: Floats
) -> None:
    for i in range(len(sums)):
        for entry in range(bounds[i], bounds[i + 1]):
            row, value = positions[entry], values[entry]
            for k in range(X.shape[1]):
                sums[i, k] += (X[row, k] - centres[i, k]) * value


@vector_kernel
def _add_squares(
    X: Floats, positions: Ints, bounds: Ints, centres: Floats, weights: Floats, sums: Floats
) -> None:
    for i in range(len(sums)):
        for entry in range(bounds[i], bounds[i + 1]):
            row, weight = positions[entry], weights[entry]
            for k in range(X.shape[1]):
                sums[i, k] += (X[row, k] - centres[i, k]) ** 2 * weight


@vector_kernel
def _add_grams(
    X: Floats, positions: Ints, bounds: Ints, centres: Floats, weights: Floats, grams: Floats
) -> None:
    centred = np.empty(X.shape[1])
    for i in range(len(grams)):
        for entry in range(bounds[i], bounds[i + 1]):
            row = positions[entry]
            for k in range(len(centred)):
                centred[k] = X[row, k] - centres[i, k]
            for j in range(len(centred)):
                weighted = centred[j] * weights[entry]
                for k in range(len(centred)):
                    grams[i, j, k] += weighted * centred[k]


@vector_kernel
def _scale_rows(
    X: Floats, positions: Ints, bounds: Ints, centres: Floats, weights: Floats, out: Floats
) -> None:
    for i in range(len(bounds) - 1):
        for entry in range(bounds[i], bounds[i + 1]):
            row, root, slot = positions[entry], np.sqrt(weights[entry]), entry - bounds[0]
            for k in range(X.shape[1]):
                out[slot, k] = (X[row, k] - centres[i, k]) * root
